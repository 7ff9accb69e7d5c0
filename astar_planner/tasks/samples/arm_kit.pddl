; A kit arrives stacked in the wrong order, and is to be assembled on the fixture.
(define (problem kit)
  (:domain arm)
  (:objects
    feeder buffer fixture - station
    housing board lid - part
    fingers suction - tool)
  (:init
    (arm-over feeder) (mounted fingers)
    (grips fingers housing) (grips fingers lid) (grips suction board) (grips suction lid)
    (on board feeder) (on housing board) (on lid housing)
    (top lid feeder) (top buffer buffer) (top fixture fixture)
    (= (swing-time feeder buffer) 1) (= (swing-time buffer feeder) 1)
    (= (swing-time buffer fixture) 1) (= (swing-time fixture buffer) 1)
    (= (swing-time feeder fixture) 1.6) (= (swing-time fixture feeder) 1.6)
    (= (swing-time feeder rack) 2) (= (swing-time rack feeder) 2)
    (= (swing-time fixture rack) 2.5) (= (swing-time rack fixture) 2.5)
    (= (total-cost) 0))
  (:goal (and (on housing fixture) (on board housing) (on lid board)))
  (:metric minimize (total-cost)))

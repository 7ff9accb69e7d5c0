; Three deliveries with two trays, and back to the dock.
(define (problem morning-round)
  (:domain courier)
  (:objects
    dock kitchen meeting-room store lab lounge - place
    coffee cable parcel - item
    top bottom - tray)
  (:init
    (robot-at dock) (empty top) (empty bottom)
    (item-at coffee kitchen) (item-at cable store) (item-at parcel lounge)
    (= (total-cost) 0))
  (:goal (and (item-at coffee meeting-room) (item-at cable lab) (item-at parcel store)
              (robot-at dock)))
  (:metric minimize (total-cost)))

; A mobile robot that carries one item on each of its trays.
(define (domain courier)
  (:requirements :strips :typing :action-costs)
  (:types place item tray)
  (:predicates
    (robot-at ?p - place)
    (item-at ?i - item ?p - place)
    (on-tray ?i - item ?t - tray)
    (empty ?t - tray))
  (:functions
    (distance ?from ?to - place) - number ; A map gives its values.
    (total-cost) - number)

  (:action move
    :parameters (?from ?to - place)
    :precondition (robot-at ?from)
    :effect (and (not (robot-at ?from)) (robot-at ?to)
                 (increase (total-cost) (distance ?from ?to))))

  (:action load
    :parameters (?i - item ?t - tray ?p - place)
    :precondition (and (robot-at ?p) (item-at ?i ?p) (empty ?t))
    :effect (and (not (item-at ?i ?p)) (not (empty ?t)) (on-tray ?i ?t)
                 (increase (total-cost) 1)))

  (:action unload
    :parameters (?i - item ?t - tray ?p - place)
    :precondition (and (robot-at ?p) (on-tray ?i ?t))
    :effect (and (not (on-tray ?i ?t)) (empty ?t) (item-at ?i ?p)
                 (increase (total-cost) 1))))

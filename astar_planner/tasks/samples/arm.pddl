; An arm that stacks parts on stations, and must change its tool to suit each part.
; Costs are seconds.
(define (domain arm)
  (:requirements :strips :typing :equality :negative-preconditions :action-costs)
  (:types part station - surface tool)
  (:constants rack - station)
  (:predicates
    (arm-over ?s - station)
    (mounted ?t - tool)
    (grips ?t - tool ?p - part)
    (holding ?p - part)
    (busy)
    (on ?p - part ?under - surface)
    (top ?u - surface ?s - station)) ; What is uppermost at a station: a part, or the station.
  (:functions (swing-time ?from ?to - station) (total-cost))

  (:action swing
    :parameters (?from ?to - station)
    :precondition (and (arm-over ?from) (not (= ?from ?to)))
    :effect (and (not (arm-over ?from)) (arm-over ?to)
                 (increase (total-cost) (swing-time ?from ?to))))

  (:action change-tool
    :parameters (?old ?new - tool)
    :precondition (and (arm-over rack) (mounted ?old) (not (busy)))
    :effect (and (not (mounted ?old)) (mounted ?new) (increase (total-cost) 4)))

  (:action pick
    :parameters (?p - part ?under - surface ?s - station ?t - tool)
    :precondition (and (arm-over ?s) (top ?p ?s) (on ?p ?under)
                       (mounted ?t) (grips ?t ?p) (not (busy)))
    :effect (and (holding ?p) (busy) (top ?under ?s)
                 (not (top ?p ?s)) (not (on ?p ?under)) (increase (total-cost) 1.5)))

  (:action place
    :parameters (?p - part ?under - surface ?s - station)
    :precondition (and (arm-over ?s) (holding ?p) (top ?under ?s))
    :effect (and (on ?p ?under) (top ?p ?s)
                 (not (top ?under ?s)) (not (holding ?p)) (not (busy))
                 (increase (total-cost) 1.5))))

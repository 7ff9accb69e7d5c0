"""A* on a road network, step by step: `python examples/road_network.py`.

The distances are those of the map of Romania in Russell and Norvig's Artificial Intelligence: A
Modern Approach.
"""

from collections.abc import Iterator

from astar_planner.search import astar, check_heuristic, dijkstra, greedy

ROADS = {
    "Arad": {"Sibiu": 140, "Timisoara": 118, "Zerind": 75},
    "Bucharest": {"Fagaras": 211, "Giurgiu": 90, "Pitesti": 101, "Urziceni": 85},
    "Craiova": {"Drobeta": 120, "Pitesti": 138, "Rimnicu Vilcea": 146},
    "Hirsova": {"Eforie": 86, "Urziceni": 98},
    "Iasi": {"Neamt": 87, "Vaslui": 92},
    "Lugoj": {"Mehadia": 70, "Timisoara": 111},
    "Mehadia": {"Drobeta": 75},
    "Oradea": {"Sibiu": 151, "Zerind": 71},
    "Rimnicu Vilcea": {"Pitesti": 97, "Sibiu": 80},
    "Sibiu": {"Fagaras": 99},
    "Urziceni": {"Vaslui": 142},
}
"""Kilometres. Each road is listed once, and runs both ways."""

TO_BUCHAREST = {
    "Arad": 366,
    "Bucharest": 0,
    "Craiova": 160,
    "Drobeta": 242,
    "Eforie": 161,
    "Fagaras": 176,
    "Giurgiu": 77,
    "Hirsova": 151,
    "Iasi": 226,
    "Lugoj": 244,
    "Mehadia": 241,
    "Neamt": 234,
    "Oradea": 380,
    "Pitesti": 100,
    "Rimnicu Vilcea": 193,
    "Sibiu": 253,
    "Timisoara": 329,
    "Urziceni": 80,
    "Vaslui": 199,
    "Zerind": 374,
}
"""Kilometres in a straight line."""


def roads_from(town: str) -> Iterator[tuple[str, int]]:
    yield from ROADS.get(town, {}).items()
    yield from ((other, roads[town]) for other, roads in ROADS.items() if town in roads)


TRIP = ("Arad", roads_from, lambda town: town == "Bucharest", TO_BUCHAREST.get)


def main() -> None:
    print(check_heuristic(*TRIP))
    astar(*TRIP, trace=print)
    for search in (astar, dijkstra, greedy):
        found = search(*TRIP)
        way = ", ".join(found.states)
        print(f"{search.__name__}: {found.cost} km after {found.expanded} expansions, by {way}")


if __name__ == "__main__":
    main()

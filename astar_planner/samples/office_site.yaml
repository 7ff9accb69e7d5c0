version: 1
places:
  desk: {pose: [6.6, 3.6]}
  kitchen: {pose: [-5.6, 3.0, 1.57]}
  lounge: {pose: [1.7, -2.0]}
  charger: {pose: [-7.2, -4.1, 3.14], approach_distance: 0.8}
zones:
  - {kind: speed, name: lobby, max_speed: 0.3, polygon: [[-1, -1], [1, -1], [1, 1], [-1, 1]]}
rooms:
  lab: [-6.6, -3.9]
  store: {polygon: [[2.7, -4.7], [7.7, -4.7], [7.7, -1.2], [2.7, -1.2]]}

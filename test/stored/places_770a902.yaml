# name: [x, y] or [x, y, yaw], in metres and radians in the map's frame
dock: [-6.6, -3.9, 0.0]
kitchen: [-5.6, 3.0, 1.57]
meeting-room: [-2.0, 1.8, 1.57]
store: [6.6, 3.6, 1.57]
lab: [5.0, -2.0, 3.14]
lounge: [1.7, -2.0, -1.57]

# A living room and a bedroom, with their furniture and the dock.
image: flat.png
mode: trinary
# Fine, since a route keeps up to a cell more than its margin from the walls.
resolution: 0.0125
origin: [-0.5, -1.4, 0.0]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196

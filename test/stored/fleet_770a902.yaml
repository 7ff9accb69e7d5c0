# Seven robots on office.yaml, in metres and radians. One without a goal stands where it is.
ada: {start: [-6.6, -3.9], goal: [6.6, 3.6, 1.57]}
ben: {start: [6.6, 3.6], goal: [-6.6, -3.9, 3.14]}
cai: {start: [-5.5, 2.5], goal: [5.0, -2.0]}
dot: {start: [6.0, -2.0], goal: [-5.0, 2.0]}
eli: {start: [-2.0, 1.8], goal: [1.8, -2.0]}
fay: {start: [-2.2, -2.0], goal: [-3.0, 1.8]}
gus: {start: [0.5, 0.3]}

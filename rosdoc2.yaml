# How rosdoc2 builds the API reference for docs.ros.org.
type: 'rosdoc2 config'
version: 1
---
settings:
  python_source: astar_planner
builders:
  - sphinx: {name: astar_planner, sphinx_sourcedir: docs/api, output_dir: ''}

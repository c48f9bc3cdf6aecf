# 14 x 8 m: two stations with three ways between them. The straight one has a slow floor. The next
# shortest has a door round a corner that is mostly shut. The longest is clear.
stations: [[1, 4], [13, 4]]
walls:
  - {points: [[0, 0], [14, 0], [14, 8], [0, 8]], closed: true, thickness_m: 0.2}
  - {points: [[9.2, 5.9], [9.2, 6.1]]}
  - {points: [[9.2, 7.7], [9.2, 8]]}
boxes:
  - {at: [7, 5.35], size_m: [7, 1.1]}
  - {at: [7, 2.4], size_m: [7, 1.6]}
  - {at: [0.5, 7], size_m: [0.8, 1.4]}
  - {at: [13.5, 0.9], size_m: [0.8, 1.2]}
cylinders:
  - {at: [0.8, 0.8], radius_m: 0.3}
  - {at: [13.1, 7.1], radius_m: 0.3}
slow_floors:
  - {at: [7, 4], size_m: [7, 1.6], speed_share: 0.35}
doors:
  - {points: [[9.2, 6.1], [9.2, 7.7]], shut: {odds: 0.9}}

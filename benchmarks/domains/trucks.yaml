name: trucks
description: Trucks that all differ share the bays of a workshop. The numbers are synthetic.
time_unit: week

constants:
  n: 30
  life[t in trucks]: 40 + 30 * (17 * t % 311) / 311
  hire[t in trucks]: 2 + 3 * (29 * t % 307) / 307

sets:
  trucks: range(1, n + 1)

resources:
  bay: ceil(n / 20)

state:
  place[t in trucks]: {values: [road, yard, workshop], initial: road}

events:
  break_down[t in trucks]:
    when: place[t] == road
    after: gamma(shape=5, scale=life[t] / 5)
    do: place[t] = yard
    cost: 20
  leave[t in trucks]:
    when: place[t] == workshop
    uses: bay
    after: uniform(low=0.5, high=1.5)
    do: place[t] = road

actions:
  service[t in trucks]:
    when: place[t] != workshop
    do: place[t] = workshop
    cost: 3

costs:
  stand_ins: sum(hire[t] * (place[t] != road) for t in trucks)

objective: average

baselines:
  twice_a_year:
    service[t in trucks]: place[t] == yard or age(break_down[t]) >= 26

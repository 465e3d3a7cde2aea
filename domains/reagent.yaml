name: reagent
description: A lab's reagent expires five days after delivery, and deliveries take a random time. When to order?
time_unit: day

constants:
  batch: 6

state:
  stock: {range: [0, batch], initial: 0}
  ordered: false

events:
  demand:
    after: exponential(rate=1)
    do: stock = max(stock - 1, 0)
    cost: 100 if stock == 0 else 0  # the test is sent to another lab
  delivery:  # a fresh batch replaces what is left of the old one
    when: ordered
    after: lognormal(mean=1.5, sd=0.5)
    do: [stock = batch, ordered = false]
    restarts: shelf_life
  shelf_life:
    when: stock > 0
    after: fixed(5)
    do: stock = 0

actions:
  order:
    when: not ordered
    do: ordered = true
    cost: 120

measures:
  in_stock: stock > 0

objective: average

baselines:
  when_out:
    order: stock == 0
  reorder_point:
    order: stock <= 2

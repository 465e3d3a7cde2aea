"""Plan a fleet part by part, with prices in place of the competition for resources.

`parts` and `coupling` find the parts and what each sees of the others. `local` makes each distinct part a small phase
model, and `stack` solves them all at once at given prices. `prices` finds the prices that give the best bound, `field`
models a part's surroundings, and `bids` turns the solutions at many prices into the `market` that the controller reads.
`stocks` and `stores` split off what many parts draw on, and `demand` and `trade` price it.
"""

"""Local linear smoothing of means and covariance surfaces.

There are two routes to a surface, and they meet in `planes`. A bandwidth that the user fixed
takes the `exact` one, which is the paper's estimator. An automatic bandwidth takes the `binned`
one, whose windows widen where data thin out.

Two shortcuts change no number. Variables with one design are fitted together (`smooth`) and share
their planes (`tiles`). On the exact route, dense observations move onto a few nodes (`cells`).
"""

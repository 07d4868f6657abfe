"""Local linear smoothing of means and covariance surfaces.

There are two routes to a surface, and they meet in `planes`. A bandwidth that the user fixed
takes the `exact` one, which is the paper's estimator. An automatic bandwidth takes the `binned`
one, whose windows widen where data thin out.
"""

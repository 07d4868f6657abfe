"""What the paper reports, read from its Figures 1 and 2, to show beside our numbers."""

N, P = 100, 50

# Roots of the errors at those sizes, by target, measure and T. The figures' axes say MISE, but
# their levels and slopes fit only the root.
LEVELS = {
    ("mean", "ave_mise"): {5: 0.151, 20: 0.100, 100: 0.074},
    ("mean", "max_mise"): {5: 0.248, 20: 0.166, 100: 0.143},
    ("pairs", "ave_mise"): {5: 0.561, 20: 0.303, 100: 0.194},
}

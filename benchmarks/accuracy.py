"""The accuracy of the default fits, against fdapace's and against the truth.

    python benchmarks/accuracy.py [PART ...] [--record]

The errors of fdapace and glmmTMB are read from reference/. With --record, R first adds any that
are missing there, which takes about half an hour for all of them.
"""

import sys
import warnings

import accuracy_binning
import accuracy_designs
import accuracy_intervals
import accuracy_mixed
import accuracy_real
import accuracy_simulated

import hdfda

PARTS = {
    "real": accuracy_real.compare,
    "paper": accuracy_simulated.compare,
    "borrowing": accuracy_simulated.borrowing,
    "designs": accuracy_designs.other_designs,
    "mixed": accuracy_mixed.compare,
    "intervals": accuracy_intervals.for_curves,
    "means": accuracy_intervals.for_means,
    "bands": accuracy_designs.band_coverage,
    "binning": accuracy_binning.binning_error,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    if "--record" in sys.argv:
        accuracy_simulated.record()
        accuracy_real.record()
        accuracy_mixed.record()
    for name in [word for word in sys.argv[1:] if word != "--record"] or PARTS:
        table = PARTS[name]().to_string(index=False, float_format="{:.4g}".format, na_rep="")
        print(f"{PARTS[name].__doc__}\n{table}\n", flush=True)

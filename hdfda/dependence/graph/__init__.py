"""Networks of variables: the functional graphical model of section 4.1 of the paper."""

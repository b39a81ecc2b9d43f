# Token classification with BETO, on the schedule of the CodiEsp paper.
kind: bert

# Mullenbach et al. (2018): one convolution with softmax attention, at its authors' size.
kind: mvc
kernel_sizes: [10]
filters: 50
filter_bias: true
attention: softmax
length_term: false
description_weight: 0

# Multi-view convolution with description-regularised label attention. Every setting is at its default.
kind: mvc

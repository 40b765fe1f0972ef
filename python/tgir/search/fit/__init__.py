"""What is fitted on a gallery: priors, caption frequencies, the whitening and the quantiser."""

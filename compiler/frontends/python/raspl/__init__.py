"""What a source imports as `np_rasp`, the library of RASP-L (Zhou et al., arXiv 2310.16028)."""

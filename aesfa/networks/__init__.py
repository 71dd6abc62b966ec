"""The networks, in plain PyTorch. Pictures are (N, 3, H, W) RGB in [0, 1]."""

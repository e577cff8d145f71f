"""Calls that PyTorch must see: under autograd, torch.func and torch.compile."""

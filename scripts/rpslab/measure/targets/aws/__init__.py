"""The `aws` target: create a stack on EC2, then be the `ssh` target for each of its servers."""

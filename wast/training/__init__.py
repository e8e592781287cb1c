"""Train, fine-tune and evaluate forecasters."""

"""Jobs that combine the layers below: comparing, sizing, fine-tuning, correcting and rescoring."""

"""Exports a run of a Hugging Face model as a folder that transformers or peft loads."""

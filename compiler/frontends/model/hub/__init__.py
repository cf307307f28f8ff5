"""Language models as Hugging Face's `transformers` saves them. None of their code is run."""

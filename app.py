"""Run the explorer from a checkout, or as a Hugging Face Space."""

from wast.cli import main

if __name__ == "__main__":
    main("app")

"""Prints the answer to a prompt as it is written. Usage: generate.py MODEL PROMPT"""

import sys

import ingot

name, prompt = sys.argv[1:]
for piece in ingot.Model(name).stream(prompt, max_new_tokens=32):
    print(piece.text, end="", flush=True)
print()

"""Prints what is said in a recording, with times. Usage: transcribe.py MODEL AUDIO"""

import sys

import ingot

name, path = sys.argv[1:]
for segment in ingot.Model(name).transcribe(path).segments:
    print(f"{segment.start:.2f}\t{segment.text.strip()}")

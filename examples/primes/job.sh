#!/bin/bash
#SBATCH --time=1
./primes.py "$1"
echo "the script's last line"

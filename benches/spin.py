"""Builds one workload's orders on one thread for a few seconds, for a profiler to watch.

perf record -D 3000 python benches/spin.py chat && perf report --sort symbol
"""

import sys

from vorq_fast.bench.market import Keys
from vorq_fast.bench.orders import order_trial

if __name__ == "__main__":
    contenders = order_trial(Keys(), sys.argv[1], "wallet", [1]).contenders
    batch = next(contender for contender in contenders if contender.threads)
    print(f"{1e6 / batch.rate(8):,.0f} microseconds for each order")

"""Stands in for ZeroGPU's `spaces` package. It notes each call's time allowance in the file "gpu-calls"."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor


def GPU(task, duration):
    def work(pickled, results):
        results.put(ThreadPoolExecutor().submit(task, *pickle.loads(pickled)).result())

    def call(*arguments):
        with open("gpu-calls", "a") as calls:
            print(duration(*arguments), file=calls)
        context = multiprocessing.get_context("fork")
        results = context.Queue()
        context.Process(target=work, args=(pickle.dumps(arguments), results), daemon=True).start()
        return results.get(timeout=60)

    return call


def gradio_auto_wrap(function):
    return function

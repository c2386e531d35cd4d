#!/usr/bin/env python3
"""Measures a processor binary beside SQS consumers built on Powertools' batch and idempotency utilities.

    bench/processors.py --peers DIR --receiver target/lambda/receiver/bootstrap \\
        --processor target/lambda/processor/bootstrap

Each is started as in compare.py, and posts 3 KB Stripe events to a destination on loopback. The run fails unless every
event gets there exactly once and is marked completed. Prints one JSON object per processor and batch size, of medians.
"""

import argparse
import math

from harness import stripe
from harness.lambdas import contest
from harness.lambdas.aws import Aws
from harness.lambdas.function import Figures, Function
from harness.lambdas.processing import Destination, process
from harness.lambdas.receiving import receive


def compare(args: argparse.Namespace, processors: dict[str, Function], batch: int, destination: Destination) -> None:
    bodies = [stripe.event(stripe.new_id()) for _ in range((1 + math.ceil(args.events / batch)) * batch)]
    # Our receiver stores an event and enqueues its key. The peers' receivers enqueue the event itself.
    ours, theirs = Aws(), Aws(messages=bodies)
    if args.builds:
        # With the processor's own URL: under another, it would have to store each event's route again.
        receive(Function([args.receiver]), bodies, ours, destination.url)

    def measure(name: str) -> Figures:
        processor = processors[name]
        return process(processor, bodies, ours if processor.command[0] in args.builds else theirs, batch, destination)

    contest.print_medians("processor", list(processors), args.rounds, measure, batch=batch)


def main() -> None:
    parser = contest.options(__doc__, "processor")
    parser.add_argument("--receiver", metavar="PATH", help="stores the events for --processor, and is not measured")
    parser.add_argument("--batch", type=int, choices=range(1, 11), metavar="N", nargs="+", default=[10, 1])
    args = parser.parse_args()
    if args.builds and not args.receiver:
        parser.error("--processor needs --receiver")
    processors = contest.contenders(parser, args, "processor")
    with Destination() as destination:
        for batch in args.batch:
            compare(args, processors, batch, destination)


if __name__ == "__main__":
    main()

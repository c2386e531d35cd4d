#!/usr/bin/env python3
"""Measures a receiver binary beside receivers built on Powertools for AWS Lambda, as Lambda would run them.

    bench/install-peers.sh DIR && bench/compare.py --peers DIR --receiver target/lambda/receiver/bootstrap

Loopback servers play the Lambda Runtime API and answer DynamoDB and SQS at once, without checking any condition, so
the figures are the function's own cost on new 3 KB Stripe events. They say nothing about correctness. Prints one JSON
object per receiver, of medians. It needs Linux.
"""

from harness import stripe
from harness.lambdas import contest
from harness.lambdas.aws import Aws
from harness.lambdas.function import Figures
from harness.lambdas.receiving import receive


def main() -> None:
    parser = contest.options(__doc__, "receiver")
    args = parser.parse_args()
    receivers = contest.contenders(parser, args, "receiver")

    def measure(name: str) -> Figures:
        return receive(receivers[name], [stripe.event(stripe.new_id()) for _ in range(1 + args.events)], Aws())

    contest.print_medians("receiver", list(receivers), args.rounds, measure)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Usage: check_formats.py PRINT_FORMATS PROMTOOL. Gives the metrics and the trace to other programs' parsers."""

import json
import re
import subprocess
import sys
import unittest

PROGRAM, PROMTOOL = sys.argv[1:]
NAMES = [b"plain", b'a"b\\c\nd\te} 1\n# x', "größe 池".encode(), b"\xff\xc0\xaf\xed\xa0\x80 \x01\x7f"]


def printed(kind, name):
    return subprocess.run([PROGRAM, kind, name], check=True, stdout=subprocess.PIPE).stdout


def promtool(text):
    return subprocess.run([PROMTOOL, "check", "metrics"], input=text, capture_output=True, check=False)


class Formats(unittest.TestCase):
    def test_promtool_accepts_the_metrics_whatever_the_name(self):
        for name in NAMES:
            result = promtool(printed("metrics", name))
            self.assertEqual(result.returncode, 0, result.stderr)

    def test_promtool_would_notice_a_name_that_was_not_escaped(self):
        self.assertNotEqual(promtool(printed("metrics", NAMES[1]).replace(b'\\"', b'"')).returncode, 0)

    def test_series_are_distinct_and_buckets_are_cumulative(self):
        lines = [line.rsplit(" ", 1) for line in printed("metrics", b"p").decode().splitlines() if line[0] != "#"]
        self.assertEqual(len(dict(lines)), len(lines))
        pattern = re.compile(r'coexec_pool_run_seconds_bucket.*le="(.*)"')
        buckets = [(float(found[1]), int(count)) for series, count in lines if (found := pattern.match(series))]
        for column in zip(*buckets):
            self.assertEqual(list(column), sorted(column))
        self.assertEqual(buckets[-1], (float("inf"), 100))

    def test_trace_has_each_run_on_a_named_worker_without_overlap(self):
        for name in NAMES:
            events = json.loads(printed("trace", name).decode())["traceEvents"]
            self.assertEqual(events[0]["args"]["name"], name.decode(errors="replace"))
            workers = {event["tid"] for event in events if event["name"] == "thread_name"}
            runs = [event for event in events if event["ph"] == "X"]
            self.assertEqual([run["name"] for run in runs], ["Tiny"] * 100)
            self.assertEqual({run["tid"] for run in runs}, workers)
            for run, following in zip(runs, runs[1:]):
                if run["tid"] == following["tid"]:
                    self.assertLessEqual(run["ts"] + run["dur"], following["ts"] + 0.001)


unittest.main(argv=sys.argv[:1])

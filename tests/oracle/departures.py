"""What coexec should show at each quiet point: what Java shows, but for the departures in docs/java.md."""

from collections import Counter

DROPPED = "a dropped task's future is cancelled"
PLACE = "a cancelled task gives up its place in the queue"
DELIVERY = "a completion service delivers a cancelled task at once"
SURVIVAL = "a worker survives a task that throws"
HOOK = "afterExecute sees a future's failure"
UNREAD = "a failure that nobody can read is reported"
CALLER_RUNS = "caller-runs throws after shutdown"
EVICTION = "discard-oldest with nothing to evict drops the new task"
MAXIMUM = "an unreachable maximum is refused"
LATE_STOP = "cancel(true) after cancel(false) still asks the task to stop"
STRAGGLERS = "a batch waits for its cancelled tasks"
KEPT = "idle workers outlast shutdown while a coroutine is alive"
ALL = (
    DROPPED, PLACE, DELIVERY, SURVIVAL, HOOK, UNREAD, CALLER_RUNS, EVICTION, MAXIMUM, LATE_STOP, STRAGGLERS, KEPT
)

# For these the Java runner has applied the cure (Remedies.java), or the JDK its own, and counted it.
COUNTED_BY_JAVA = {
    "java.stranded": DROPPED,
    "java.removed": PLACE,
    "java.undelivered": DELIVERY,
    "java.replaced": SURVIVAL,
}


class Expectation:
    """Follows one script. `state` is the forecast, and `used` counts the departures that went into it."""

    def __init__(self, tasks_are_coroutines: bool):
        self.state = {}
        self.used = Counter()
        self._tasks_are_coroutines = tasks_are_coroutines
        self._java = {}
        self._policy = None
        self._has_hooks = False
        self._plain_tasks = set()
        self._open_batches = {}
        self._held_up = set()
        self._surplus = {"completed": 0, "returned": 0}

    def advance(self, step: list[str], changes: dict[str, str], coexec: dict[str, str]):
        """Takes in a step and what it changed in Java. `coexec` is read only by `_allow_for_emptied_places`."""
        size_before = int(self.state.get("size", 0))
        self._java.update(changes)
        for key, value in changes.items():
            if key in COUNTED_BY_JAVA:
                self.used[COUNTED_BY_JAVA[key]] = int(value)
            elif not key.startswith("java."):
                self.state[key] = value
        self.state["result"] = self._java["result"]

        match step:
            case ["pool", core, maximum, queue, _, _, policy, hooks]:
                self._policy = policy
                self._has_hooks = hooks == "hooks"
                if queue == "unbounded" and int(maximum) > max(1, int(core)) and self._java["result"] == "ok":
                    self.state = {"result": "bad-argument"}
                    self.used[MAXIMUM] += 1
            case ["setPolicy", policy]:
                self._policy = policy
            case ["submit" | "execute" as verb, task, *_]:
                self._submitted(verb, task)
            case ["invokeAll" | "invokeAny" as verb, call, count, _, stragglers]:
                tasks = [str(int(call) + 1 + index) for index in range(int(count))]
                self._open_batches[call] = (verb, tasks, stragglers == "wait")
            case ["cancel", task, "true"] if self._is_running(task) and f"interrupted.{task}" not in self.state:
                self._depart(LATE_STOP, f"interrupted.{task}", "yes")

        self._show_failures_to_hook(changes)
        self._end_batches()
        self._keep_workers_for_coroutines(size_before)
        self._allow_for_emptied_places(coexec)

    def _depart(self, departure, key, value):
        self.state[key] = value
        self.used[departure] += 1

    def _is_running(self, task):
        return f"runs.{task}" in self._java and f"ended.{task}" not in self._java

    def _submitted(self, verb, task):
        if verb == "execute":
            self._plain_tasks.add(task)
        if self._policy == "callerRuns" and self._java["isShutdown"] == "true":
            self._depart(CALLER_RUNS, f"call.{task}", "rejected")
            self.state.pop(f"future.{task}", None)
        elif self._java[f"call.{task}"] == "stack-overflow":
            self._depart(EVICTION, f"call.{task}", "accepted" if verb == "execute" else "cancelled")
            if verb == "submit":
                self.state[f"future.{task}"] = "cancelled"

    def _show_failures_to_hook(self, changes):
        for key in changes if self._has_hooks else ():
            kind, _, task = key.partition(".")
            if kind != "ended" or task in self._plain_tasks or self._java[f"on.{task}"] != "worker":
                continue
            if changes[key] == "threw":
                self._depart(HOOK, f"afterExecute.{task}", "1")

    def _end_batches(self):
        for call, (verb, tasks, waits) in list(self._open_batches.items()):
            outcome = self._java[f"call.{call}"]
            if outcome == "blocked":
                continue
            if waits and any(map(self._is_running, tasks)):
                if call not in self._held_up:
                    self._held_up.add(call)
                    self._depart(STRAGGLERS, f"call.{call}", "blocked")
                continue
            del self._open_batches[call]
            self.state[f"call.{call}"] = outcome
            if verb == "invokeAll" and outcome in ("rejected", "interrupted"):
                for task in tasks:
                    if f"java.failed.{task}" in self._java:
                        self._depart(UNREAD, f"unhandled.{task}", "1")

    def _keep_workers_for_coroutines(self, size_before):
        if not self._tasks_are_coroutines or self._java.get("isShutdown") != "true":
            return
        self.state["size"] = self._java["size"]
        kept = min(size_before, int(self._java["maximum"]))
        if self._java["active"] != "0" and kept > int(self._java["size"]):
            self.state["size"] = str(kept)
            self.used[KEPT] = 1

    def _allow_for_emptied_places(self, coexec):
        """The only leeway in the comparison.

        Java's remove() takes a cancelled entry away. coexec leaves an empty one that takes no room, and
        that is later counted as completed, returned by shutdownNow or evicted, as in Java without remove().
        So those two counts may gain on Java's, never falling back, by one in all for each such entry.
        """
        for key, surplus in self._surplus.items():
            in_java = int(self._java.get(key, 0))
            gain = int(coexec.get(key, 0)) - in_java - surplus
            if 0 < gain <= self.used[PLACE] - sum(self._surplus.values()):
                self._surplus[key] += gain
            if self._surplus[key]:
                self.state[key] = str(in_java + self._surplus[key])
        if self._surplus["completed"]:
            self.state["tasks"] = str(int(self._java["tasks"]) + self._surplus["completed"])

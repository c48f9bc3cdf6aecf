"""Update rules that plan on a model which they learn as they go.

A pair that the model does not know yet keeps its initial value.
"""

import math

from numpy.random import Generator

from toponav.jit import inner
from toponav.learning.tabular.model_free import q_learning
from toponav.learning.tabular.table import Table, best_pair

_SETTLED = 1e-4  # in `scale`s
_STATES_A_STEP = 500  # the backups that solving may average, so that time grows as the steps do
_MOST_SWEEPS, _EVALUATIONS = 100, 10
_DEEPEST = 50


@inner
def dyna_q(t: Table, k: int, reward: float, s: int, bonus: float, rng: Generator) -> None:
    """Sutton (1990). With a bonus it is Dyna-Q+, which supposes that untried actions stay put."""
    memo, pair = t.memo[0], t.pairs[k]
    state = t.states[pair.state]
    if (state.visits if bonus else pair.tries) == 1:
        for j in range(state.first if bonus else k, state.end if bonus else k + 1):
            t.pairs[memo.pairs].listed, t.pairs[j].last_next = j, pair.state
            memo.pairs += 1
    pair.last_reward, pair.last_next = reward, s
    q_learning(t, k, reward, s)
    for _ in range(memo.replays):
        j = t.pairs[int(rng.random() * memo.pairs)].listed
        extra = bonus * memo.scale * math.sqrt(memo.steps - t.pairs[j].tried_at)
        q_learning(t, j, t.pairs[j].last_reward + extra, t.pairs[j].last_next)


@inner
def remember(t: Table, k: int, reward: float, s: int) -> None:
    """Count a transition. The solution goes stale at a new one, and when a pair's tries double."""
    memo, pair = t.memo[0], t.pairs[k]
    pair.reward += (reward - pair.reward) / pair.tries
    if t.states[pair.state].visits == 1:
        t.states[memo.states].listed = pair.state
        memo.states += 1
    i = pair.links_out
    while i and t.links[i].state != s:
        i = t.links[i].next_out
    if not i:
        memo.links += 1
        i, link = memo.links, t.links[memo.links]
        link.pair, link.state = k, s
        link.next_out, link.next_in = pair.links_out, t.states[s].links_in
        pair.links_out = t.states[s].links_in = i
    t.links[i].count += 1
    rounds, rest = pair.tries // memo.known_after, pair.tries % memo.known_after
    if rounds and (t.links[i].count == 1 or (rest == 0 and rounds & (rounds - 1) == 0)):
        memo.stale = 1


@inner
def _expected(t: Table, k: int) -> float:
    pair, total = t.pairs[k], 0.0
    if pair.tries < t.memo[0].known_after:
        return float(pair.q)
    i = pair.links_out
    while i:
        total += t.links[i].count * t.states[t.links[i].state].value
        i = t.links[i].next_out
    return float(pair.reward + t.memo[0].discount * total / pair.tries)


@inner
def _back_up(t: Table, s: int) -> float:
    """Apply Bellman's equation to one state, and return how far its value moved."""
    state = t.states[s]
    for k in range(state.first, state.end):
        t.pairs[k].q = _expected(t, k)
    state.choice = best_pair(t, s)
    before, state.value = state.value, t.pairs[state.choice].q
    return float(abs(state.value - before))


@inner
def solve(t: Table, k: int, over: bool, evaluates: bool) -> None:
    """Value iteration (Bellman, 1957), or policy iteration (Howard, 1960) if it `evaluates`.

    Evaluation is by a few sweeps (Puterman and Shin, 1978), since a policy may never terminate.
    R-max (Brafman and Tennenholtz, 2002) is the former, with a pair taken to pay the best reward
    for ever until it is known.
    """
    memo = t.memo[0]
    _back_up(t, t.pairs[k].state)
    memo.credit = min(memo.credit + _STATES_A_STEP, _MOST_SWEEPS * len(t.states))
    if memo.credit < 0 or not (memo.stale or over):
        return
    for sweep in range(_MOST_SWEEPS):
        improves, moved = not (evaluates and sweep % (_EVALUATIONS + 1)), 0.0
        memo.credit -= memo.states
        for i in range(memo.states):
            s = t.states[i if sweep % 2 else memo.states - 1 - i].listed
            if improves:
                moved = max(moved, _back_up(t, s))
            else:
                t.states[s].value = _expected(t, t.states[s].choice)
        if improves and moved < _SETTLED * memo.scale:
            memo.stale = 0
            break


@inner
def _queue(t: Table, s: int, priority: float) -> None:
    """Set a priority in a tournament tree, whose winner is `states[1].leader`. -inf is absent."""
    states, size = t.states, len(t.states)
    states[s].priority, node = priority, s + size
    while node > 1:
        rival = (node ^ 1) - size if node ^ 1 >= size else states[node ^ 1].leader
        s = rival if states[rival].priority > states[s].priority else s
        node //= 2
        states[node].leader = s


@inner
def prioritized_sweeping(t: Table, k: int) -> None:
    """Moore and Atkeson (1993): back up first the states whose successors have moved most."""
    memo, s = t.memo[0], t.pairs[k].state
    for _ in range(memo.replays + 1):
        _queue(t, s, -math.inf)
        moved, i = _back_up(t, s), t.states[s].links_in
        while i:
            pair = t.pairs[t.links[i].pair]
            priority = moved * t.links[i].count / pair.tries
            if priority > max(t.states[pair.state].priority, _SETTLED * memo.scale):
                _queue(t, pair.state, priority)
            i = t.links[i].next_in
        s = t.states[1].leader
        if t.states[s].priority == -math.inf:
            break


@inner
def epoch_incremental(t: Table, k: int, reward: float, s: int) -> None:
    """After Zajdel (2013): Q-learning, and on terminating, one best-first search back from there.

    The search supposes that each pair leads where it has led most often.
    """
    q_learning(t, k, reward, s)
    memo = t.memo[0]
    if s < len(t.states) - 1:
        return
    _queue(t, s, 0.0)
    while t.states[s].priority > -math.inf:
        worth, i = t.states[s].priority, t.states[s].links_in
        t.states[s].searched = memo.steps
        _queue(t, s, -math.inf)
        while i:
            pair, most = t.pairs[t.links[i].pair], 0
            j = pair.links_out
            while j:
                most, j = j if t.links[j].count > t.links[most].count else most, t.links[j].next_out
            if most == i:
                pair.q, before = pair.reward + memo.discount * worth, t.states[pair.state]
                if before.searched != memo.steps and pair.q > before.priority:
                    _queue(t, pair.state, pair.q)
            i = t.links[i].next_in
        s = t.states[1].leader


@inner
def tree_search(t: Table, k: int, root: int, rng: Generator) -> None:
    """UCT (Kocsis and Szepesvari, 2006), with the Bellman backups of Keller and Helmert (2013).

    Each step grows a new tree from the state reached. The table values its leaves, in place of
    rollouts, and keeps what the search finds.
    """
    memo = t.memo[0]
    _back_up(t, t.pairs[k].state)
    for simulation in range(memo.replays):
        s, depth = root, 0
        while depth < _DEEPEST and t.states[s].visits:
            state, t.trail[depth].pair = t.states[s], t.states[s].first
            depth += 1
            if state.searched != memo.steps:  # a new leaf
                state.searched = memo.steps
                for j in range(state.first, state.end):
                    t.pairs[j].simulated = 0
                break
            width = memo.confidence * memo.scale * math.sqrt(2 * math.log(simulation + 1))
            pair, highest = t.pairs[state.first], -math.inf
            for j in range(state.first, state.end):
                bound = t.pairs[j].q + width / math.sqrt(t.pairs[j].simulated + 1)
                if t.pairs[j].tries and bound > highest:
                    pair, highest = t.pairs[j], bound
            pair.simulated += 1
            i, draw = pair.links_out, rng.random() * pair.tries
            while draw >= t.links[i].count:
                i, draw = t.links[i].next_out, draw - t.links[i].count
            s = t.links[i].state
        for level in range(depth - 1, -1, -1):
            _back_up(t, t.pairs[t.trail[level].pair].state)

"""The tabular learners against hand-worked numbers and the textbooks' known answers."""

import numpy as np
import pytest
from scipy import stats

pytest.importorskip("gymnasium")

import gymnasium

from tests.support import textbook
from toponav.errors import InputError
from toponav.learning.episodes import Step, play
from toponav.learning.selection import softmax
from toponav.learning.tabular import model_free
from toponav.learning.tabular.environment import MdpEnv
from toponav.learning.tabular.exploration import EXPLORATIONS
from toponav.learning.tabular.learner import RULES, Tabular
from toponav.learning.tabular.mdp import mdp_of

SOLVERS = ("prioritized-sweeping", "value-iteration", "policy-iteration", "r-max", "mcts")


def corridor(*rewards, most_steps=100):
    rows = [(s, 0, s + 1, s + 1 == len(rewards), 1.0, r, 0.0) for s, r in enumerate(rewards)]
    return MdpEnv(mdp_of(rows, len(rewards) + 1, 0), most_steps)


def bandit(*arms):
    return MdpEnv(mdp_of([(0, a, 0, 1, 1.0, *arm) for a, arm in enumerate(arms)], 1, 0), 1)


def run(learner, env, episodes):
    return learner.run(env.mdp, episodes, env.most_steps)


def exact_values(mdp, discount, policy=None):
    rows, values = mdp.outcomes, np.zeros(len(mdp.actions))
    for _ in range(400):
        worth = rows["odds"] * (
            rows["reward"] + discount * values[rows["next"]] * (1 - rows["ends"])
        )
        q = np.bincount(rows["state"] * mdp.width + rows["action"], worth).reshape(-1, mdp.width)
        values = q.max(axis=1) if policy is None else q[np.arange(len(q)), policy]
    return values


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("q", (2.5, -0.5, 4.0)),
        ("sarsa", (2.5, -0.5, 4.0)),
        ("relative-q", (2.5, 2.5, 4.0)),
        ("monte-carlo", ((5 - 0.9 + 0.81 * 8) / 2, (-1 + 0.9 * 8) / 2, 4.0)),
        ("td-lambda", (2.5 - 0.5 * 0.72 + 4 * 0.72**2, -0.5 + 4 * 0.72, 4.0)),
        *(
            (name, (5 - 0.9 + 0.81 * 8, -1 + 0.9 * 8, 8))
            for name in ("epoch-incremental", *SOLVERS[:3])
        ),
    ],
)
def test_one_episode_by_hand(name, expected):
    env = corridor(5.0, -1.0, 8.0)
    run(learner := Tabular(name, env, discount=0.9), env, 1)
    assert learner.q[:3, 0] == pytest.approx(expected)


def test_monte_carlo_learns_from_the_first_visit_only():
    env = MdpEnv(mdp_of([(0, 0, 0, 0, 1.0, 1.0, 0.0)], 1, 0), 3)
    run(learner := Tabular("monte-carlo", env, discount=1.0), env, 1)
    assert learner.q[0, 0] == 1.5


@pytest.mark.parametrize("name", [name for name in RULES if "bayes" not in name])
def test_a_time_limit_is_not_terminal(name):
    env = MdpEnv(mdp_of([(0, 0, 0, 0, 1.0, 1.0, 0.0)], 1, 0), 2)
    run(learner := Tabular(name, env, discount=0.9, bonus=1e-9), env, 300)
    assert learner.q[0, 0] == pytest.approx(10.0, abs=0.01)


def test_the_moment_update():
    table = Tabular("bayesian-q", corridor(1.0, 1.0), initial=[[0], [2], [0]], discount=0.9).table
    model_free.bayesian_q(table, 0, 1.0, 1)
    pair = table.pairs[0]
    assert (pair.q, pair.weight, pair.alpha, pair.beta) == pytest.approx((1.4, 2, 2.5, 3.77))


def test_the_value_of_information():
    assert model_free.information_value(0.0, 1, 2, 2) == pytest.approx(0.5)
    assert model_free.information_value(-1.0, 1, 2, 2) == pytest.approx(0.170820, abs=1e-6)
    for alpha in (2.5, 3, 10.5):
        gain = stats.t(2 * alpha, scale=np.sqrt(5 / (3 * alpha))).expect(lambda x: x - 0.7, lb=0.7)
        assert model_free.information_value(0.7, 3, alpha, 5) == pytest.approx(gain)


def test_the_actor_and_critic_hold_the_same_q_as_q_learning():
    env = textbook.four_rooms()
    plain, encoded = (
        Tabular(name, env, 1, "epsilon", epsilon=1) for name in ("q", "actor-critic-q")
    )
    run(plain, env, 20), run(encoded, env, 20)
    states, pairs = encoded.table.states, encoded.table.pairs
    decoded = states["value"][pairs["state"]] + 0.2 * pairs["log_odds"]
    assert plain.q.max() > 0.5
    assert decoded == pytest.approx(plain.q.ravel(), abs=1e-9)


@pytest.mark.parametrize("name", RULES)
def test_the_compiled_loop_and_gymnasium_take_the_same_steps(name):
    env = textbook.grid((3, 4), [(1, 1)], (2, 0), (0, 3), slip=0.1)
    env.most_steps, env.np_random = 30, np.random.default_rng(5)
    stepped, compiled = Tabular(name, env, env.np_random), Tabular(name, env, 5)
    assert play(stepped, env, 10).tolist() == run(compiled, env, 10).tolist()
    assert stepped.q.max() > 0 and (stepped.q == compiled.q).all()


def test_softmax_draws_with_the_right_odds():
    env = bandit((0.5, 0.0), (0.0, 0.0))
    rewards = run(Tabular("q", env, 0, "softmax", temperature=1), env, 20_000)["reward"]
    assert (rewards > 0).mean() == pytest.approx(softmax(np.array((0.5, 0)), 1)[0], abs=0.01)


@pytest.mark.parametrize("explore", EXPLORATIONS)
def test_every_exploration_but_greed_finds_the_better_arm(explore):
    env = bandit((0.2, 0.02), (1.0, 0.1))
    learner = Tabular("q", env, 0, explore, initial=[0.2, 0.0])
    share = (run(learner, env, 2000)["reward"][1000:] == 1.0).mean()
    assert share == 0 if explore == "greedy" else share > 0.9
    learner.exploit()
    assert len(set(run(learner, env, 100)["reward"])) == 1


@pytest.mark.parametrize(("replays", "episodes"), [(0, range(22, 30)), (5, (5, 6)), (50, (3,))])
def test_the_dyna_maze_takes_about_25_5_and_3_episodes(replays, episodes):
    env = textbook.dyna_maze()
    made = (Tabular("dyna-q", env, seed, learning_rate=0.1, replays=replays) for seed in range(30))
    steps = np.array([run(learner, env, 50)["steps"] for learner in made])
    assert (steps.mean(axis=0) <= 25).argmax() + 1 in episodes
    assert steps.min() == 14


@pytest.mark.parametrize("name", ("epoch-incremental", *SOLVERS))
def test_a_complete_model_of_the_dyna_maze_gives_the_exact_value(name):
    env = textbook.dyna_maze()
    run(learner := Tabular(name, env, 0, "epsilon", epsilon=1), env, 30)
    assert learner.q[env.mdp.start].max() == pytest.approx(0.95**13, abs=1e-3)


def shortest_after_change(name, before, after, change_at, **tuning):
    """Return each seed's shortest trip before the change, and in the 3000 steps after it."""
    shortest = []
    for seed in range(20):
        learner = Tabular(name, before, seed, learning_rate=1, **tuning)
        for env, budget in ((before, change_at), (after, 3000)):
            steps = []
            while sum(steps) < budget:
                steps += run(learner, env, 1)["steps"].tolist()
            shortest.append(min(steps))
    return np.reshape(shortest, (-1, 2))


@pytest.mark.parametrize("name", ("dyna-q", "dyna-q-plus"))
def test_both_dynas_recover_in_the_blocking_maze(name):
    mazes = textbook.barrier_maze(0, 7), textbook.barrier_maze(1, 8)
    shortest = shortest_after_change(name, *mazes, 1000, replays=10, bonus=1e-4)
    assert shortest.min(axis=0).tolist() == [10, 16]
    assert np.median(shortest[:, 1]) <= 18


@pytest.mark.parametrize(("name", "after"), [("dyna-q", 16), ("dyna-q-plus", 10)])
def test_only_dyna_q_plus_takes_the_shortcut(name, after):
    mazes = textbook.barrier_maze(1, 8), textbook.barrier_maze(1, 7)
    shortest = shortest_after_change(name, *mazes, 3000, replays=50, bonus=1e-3)
    assert np.median(shortest, axis=0).tolist() == [16, after]


def test_the_shortest_way_through_four_rooms_is_14_moves():
    env = textbook.four_rooms(slip=0.0)
    assert 169 - len(textbook.four_rooms_walls()) == 104
    assert run(Tabular("r-max", env), env, 50)["steps"][-1] == 14


@pytest.mark.parametrize("name", RULES)
def test_every_rule_learns_the_slippery_four_rooms(name):
    env = textbook.four_rooms()
    learner = Tabular(name, env, discount=0.9, learning_rate=1 / 8, scale=0.05, known_after=30)
    steps = run(learner, env, 2000)["steps"]
    assert np.median(steps[-200:]) < 60  # at random it is several hundred
    best, learned = (
        exact_values(env.mdp, 0.9, p)[env.mdp.start] for p in (None, learner.q.argmax(axis=1))
    )
    if name != "monte-carlo":  # whose values, at a constant rate, stay as noisy as whole returns
        assert learned > (0.95 if name in SOLVERS else 0.6) * best


@pytest.mark.parametrize("name", ("prioritized-sweeping", "dyna-q"))
def test_taxi_is_solved_from_every_start(name):
    env = gymnasium.make(next(key for key in gymnasium.registry if key.startswith("Taxi")))
    env.reset(seed=0)
    learner = Tabular(name, env, 0, "greedy", 20.0, discount=1.0, learning_rate=1.0, replays=50)
    play(learner, env, 1200)
    taxi, policy, totals = env.unwrapped, learner.q.argmax(axis=1), []
    for state in np.flatnonzero(taxi.initial_state_distrib):
        rewards, ends = [], False
        while not ends and len(rewards) < 50:
            _, state, reward, ends = taxi.P[state][policy[state]][0]
            rewards.append(reward)
        totals.append(sum(rewards))
    assert np.mean(totals) == pytest.approx(7.93)


@pytest.mark.parametrize(("initial", "total"), [((1e9, 0), 3663.69), ((0, 1e9), 1603.19)])
def test_the_chain_pays_its_known_totals(initial, total):
    env = textbook.chain()
    fixed = Tabular("q", env, 0, "greedy", initial, learning_rate=1e-12)
    assert run(fixed, env, 2000)["reward"].mean() == pytest.approx(total, rel=0.005)


def test_r_max_learns_to_go_forward_on_the_chain():
    env = textbook.chain()
    made = (Tabular("r-max", env, seed, best_reward=10, known_after=20) for seed in range(20))
    assert np.mean([run(learner, env, 2)["reward"][1] for learner in made]) > 0.95 * 3663.69


class Shifted(gymnasium.Env):
    """Its spaces do not start at 0, and its best action is forbidden."""

    observation_space = gymnasium.spaces.Discrete(1, start=7)
    action_space = gymnasium.spaces.Discrete(4, start=-2)

    def reset(self, seed=None, options=None):
        return 7, {"action_mask": np.array((0, 1, 1, 0), np.int8)}

    def step(self, action):
        return 7, 10.0 + action, True, False, {}


def test_spaces_may_start_anywhere_and_masks_are_obeyed():
    learner = Tabular("q", Shifted(), epsilon=1, learning_rate=1)
    assert set(play(learner, Shifted(), 30)["reward"]) == {9.0, 10.0}
    assert learner.q.tolist() == [[-np.inf, 9.0, 10.0, -np.inf]]


def test_mistakes_are_named():
    env = corridor(1.0)
    for make, message in (
        (lambda: Tabular("sarsaa", env), "did you mean 'sarsa'"),
        (lambda: Tabular("q", env, explore="ucb"), "did you mean 'ucb1'"),
        (lambda: Tabular("q", env, discount=2), "discount: should be less"),
        (lambda: Tabular("q", env, initial=[1, 2, 3]), "initial should be"),
        (lambda: Tabular("q", env, initial=np.nan), "initial should be"),
        (lambda: play(Tabular("mcts", env), corridor(np.nan), 1), "finite number, not nan"),
        (lambda: Tabular("q", gymnasium.make("CartPole-v1")), "needs Discrete"),
        (lambda: Tabular("q", env).act(2, {}), "outside the environment's own space"),
        (lambda: run(Tabular("q", env), textbook.chain(), 1), "other states or actions"),
    ):
        with pytest.raises(InputError, match=message):
            make()
    with pytest.raises(ValueError, match="only from the action that it last chose"):
        Tabular("q", env).learn(Step(0, 0, 1, 1.0, True, False, {}))

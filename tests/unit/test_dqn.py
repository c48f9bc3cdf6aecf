import numpy as np
import pytest

from toponav.errors import InputError
from toponav.settings import PARTS

torch = pytest.importorskip("torch")

from toponav.learning.device import choose_device  # noqa: E402
from toponav.learning.dqn import DQN, Config, td_loss  # noqa: E402
from toponav.learning.network import Layout  # noqa: E402
from toponav.learning.replay import Replay  # noqa: E402

LAYOUT, ENVS = Layout(context=1, actions=4, features=2), 16
NEVER = np.zeros(ENVS, bool)


def replay_of(steps, capacity=100):
    """Store rows of reward, terminated and truncated. Each observation is its step's number."""
    replay = Replay(capacity, envs=1, size=1, steps=2, gamma=0.5)
    for t, outcome in enumerate(steps):
        replay.add(torch.tensor([[t]]), np.array([t]), *(np.array([x]) for x in outcome))
    return replay


def held(replay):
    batch = replay.sample(200, np.random.default_rng(0))[1]
    columns = (batch.observation[:, 0], batch.reward, batch.discount, batch.later[:, 0])
    return {t: tuple(rest) for t, *rest in torch.stack(columns, 1).tolist()}


def test_returns_end_with_the_episode_and_only_a_time_limit_bootstraps():
    on, reset = (False, False), (0, False, False)
    first, second = [(1, *on), (2, *on), (4, True, False)], [(8, *on), (16, False, True)]
    assert held(replay_of([*first, reset, *second, reset, (1, *on), (1, *on)])) == {
        0: (2, 0.25, 2),
        1: (4, 0, 3),
        2: (4, 0, 3),
        4: (16, 0.25, 6),
        5: (16, 0.5, 6),
    }


def test_a_full_ring_never_joins_its_newest_steps_to_its_oldest():
    replay = replay_of([(1, False, False)] * 25, capacity=10)
    assert held(replay) == {t: (1.5, 0.25, t + 2) for t in range(15, 23)}


def test_slots_are_drawn_in_proportion_to_priority():
    replay = replay_of([(0, False, False)] * 5)
    replay.prioritise(np.arange(3), np.array((1.0, 3.0, 6.0)))
    slots, batch = replay.sample(100, np.random.default_rng(0))
    assert np.bincount(slots).tolist() == [10, 30, 60]
    assert batch.chance[[0, -1]].tolist() == [1, 6]


def test_losses_by_hand():
    assert td_loss(torch.tensor([[1.0]]), torch.tensor([[4.0]])).item() == 4.5
    # Both quantiles miss both targets: the lower by +3, the upper by -0.5.
    loss = td_loss(torch.tensor([[0.0, 3.5]]), torch.tensor([[3.0, 3.0]]))
    assert loss.item() == pytest.approx((0.25 * 2.5 + 0.25 * 0.125) / 2)


def offers(rng):
    """Each action shows what it pays. The one that pays most is forbidden."""
    pays = rng.random((ENVS, 4))
    rows = np.dstack((pays < pays.max(axis=1, keepdims=True), pays))
    return torch.tensor(np.pad(rows.reshape(ENVS, -1), ((0, 0), (1, 0))), dtype=torch.float32), pays


def learner_with(parts, device="cpu", **config):
    return DQN(LAYOUT, Config(parts, warm_up=200, batch=32, **config), ENVS, 0, device)


def learn_offers(learner, updates):
    rng = np.random.default_rng(0)
    for _ in range(updates):
        seen, pays = offers(rng)
        actions = learner.act(seen)
        assert (actions != pays.argmax(axis=1)).all()
        learner.replay.add(seen, actions, pays[np.arange(ENVS), actions], NEVER, NEVER)
        learner.learn()
    return offers(rng)


@pytest.mark.parametrize("parts", [(), *((part,) for part in PARTS), PARTS], ids=",".join)
def test_each_part_learns_the_best_allowed_action(parts):
    learner = learner_with(parts, gamma=0.3)
    seen, pays = learn_offers(learner, 120)
    won = pays[np.arange(ENVS), learner.average.best(seen)]
    assert won.mean() > np.sort(pays)[:, -2].mean() - 0.02


@pytest.mark.parametrize("parts", [("double",), PARTS], ids=",".join)
def test_the_value_under_a_time_limit_is_that_of_going_on(parts):
    learner, seen = learner_with(parts, gamma=0.5, target_rate=0.2), torch.ones(ENVS, LAYOUT.size)
    for t in range(200):
        reward, truncated = np.full(ENVS, float(t % 3 < 2)), np.full(ENVS, t % 3 == 1)
        learner.replay.add(seen, learner.act(seen), reward, NEVER, truncated)
        learner.learn()
    value = learner.average(seen, torch.zeros(ENVS, dtype=torch.int64)).mean().item()
    assert value == pytest.approx(1 / (1 - 0.5), abs=0.1)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch whose CUDA fails")
def test_a_gpu_that_fails_on_first_use_is_passed_over(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device("auto") == "cpu"
    assert "CUDA does not work here" in caplog.text
    with pytest.raises(InputError, match="--device cpu"):
        choose_device("cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_learns_what_the_cpu_does():
    parts, values = [part for part in PARTS if part != "noisy"], []
    for device in ("cpu", choose_device("cuda")):
        learner = learner_with(parts, device, gamma=0.3)
        seen, _ = learn_offers(learner, 20)
        learner.restore(learner.state())
        actions = torch.zeros(ENVS, dtype=torch.int64, device=device)
        values.append(learner.average(seen.to(device), actions).cpu())
    torch.testing.assert_close(*values, atol=0.02, rtol=0.02)

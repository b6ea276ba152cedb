"""What stands in for a loss and a step, with the graphs run as they were recorded."""

import copy
import warnings
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import rl_book as rl
from tests.compiling import both_ways, graphs_of, leave_out_the_compiler
from tests.helpers import learned_state, quick_dqn, same_run

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error:.*cannot be compiled")]
ON_POLICY = {"seed": 0, "num_envs": 2, "hidden": (8,), "rollout_steps": 4}


@pytest.fixture(autouse=True)
def without_the_compiler(monkeypatch):
    leave_out_the_compiler(monkeypatch)


def noisy_encoder(shape):
    return nn.Sequential(nn.Linear(shape[0], 8, bias=False), nn.BatchNorm1d(8), nn.Dropout(0.5))


class Hooked(rl.DQN):
    def double_q_targets(rewards, next_q_online, next_q_target, terminated, discounts):
        return 3 * rewards + discounts * next_q_target.mean(dim=1)


class Penalised(rl.DQN):
    def update(self, batch):
        loss, diagnostics = self.loss(batch)
        loss += self.online.head.weight.square().sum()
        self.optimizer.descend(loss if self.updates % 2 else 0.5 * loss, self.steps)
        return {"td_errors": diagnostics["td_errors"]}


CASES = {
    "a hook": partial(quick_dqn, cls=Hooked),
    "a term added to the loss": partial(quick_dqn, cls=Penalised, optimizer="sgd"),
    "dropout and batch norm": partial(quick_dqn, encoder=noisy_encoder),
    "priorities and clipping": partial(quick_dqn, prioritized=True, max_grad_norm=0.01),
    "masks": partial(quick_dqn, "Taxi-v4", action_mask=True),
    "AdamW": partial(quick_dqn, optimizer="adamw", weight_decay=0.5, max_grad_norm=None),
    "RMSprop": partial(quick_dqn, optimizer="centered_rmsprop"),
    "another optimiser": partial(quick_dqn, optimizer=torch.optim.NAdam),
    "TD3's noise": partial(
        quick_dqn, "Pendulum-v1", rl.DDPG, twin_critics=True, target_noise=0.2, policy_delay=2
    ),
    "quantiles": partial(quick_dqn, cls=rl.Rainbow, distribution="quantile", atoms=5),
    "a Gaussian ACER": partial(rl.ACER, "Pendulum-v1", **ON_POLICY),
    "a memory": partial(rl.A2C, "CartPole-v1", recurrent=True, memory_size=4, **ON_POLICY),
    "an early stop": partial(rl.PPO, "CartPole-v1", target_kl=1e-4, **ON_POLICY),
}


@pytest.mark.parametrize("make", CASES.values(), ids=CASES)
def test_the_results_are_the_plain_ones(make):
    assert graphs_of(both_ways(make, 80)) == 1


WHOLE = {
    "DQN": quick_dqn,
    "Rainbow": partial(quick_dqn, cls=rl.Rainbow),
    "DDPG": partial(quick_dqn, "Pendulum-v1", rl.DDPG),
    "SAC": partial(quick_dqn, "Pendulum-v1", rl.SAC, tune_temperature=False),
}


@pytest.mark.parametrize("make", WHOLE.values(), ids=WHOLE)
def test_an_update_is_one_graph_and_a_subclass_has_its_parts_compiled(make):
    agent = both_ways(make, 80, lr=rl.linear(0.01, 0.001, steps=60))
    assert set(agent.compiler.whole) == set(agent._only_tensors)
    assert all(len(each.graphs) == 1 for each in agent.compiler.whole.values())
    assert not agent.compiler.losses["loss"].graphs

    subclass = type("Own", (type(agent),), {})
    own = both_ways(partial(quick_dqn, agent.environment.name, subclass), 80)
    assert not own.compiler.whole
    assert graphs_of(own) == 1


SEQUENCES = {"sequence_length": 4, "memory_size": 4, "hidden": (8,)}
ACTING = {
    "A2C": partial(rl.A2C, "Pendulum-v1", **ON_POLICY),
    "PPO": partial(rl.PPO, "Taxi-v4", action_mask=True, recurrent=True, memory_size=4, **ON_POLICY),
    "DRQN": partial(quick_dqn, cls=rl.DRQN, **SEQUENCES),
    "R2D2": partial(quick_dqn, cls=rl.R2D2, num_envs=3, **SEQUENCES),
    "Agent57": partial(quick_dqn, cls=rl.Agent57, num_envs=3, **SEQUENCES),
}


@pytest.mark.parametrize("make", ACTING.values(), ids=ACTING)
def test_acting_is_compiled_where_the_update_is_not_whole(make):
    agent = both_ways(make, 80)
    assert all(agent.compiler.whole[name].graphs for name in agent._only_tensors)
    assert agent.compiler.losses["loss"].graphs


def test_first_priorities_are_the_plain_ones_when_sequences_are_repeated_to_fill_a_shape():
    agent = ACTING["R2D2"](compile=True)
    agent.learn(80, progress=False)
    sequences, _, _ = agent.replay.draw(5, agent.rng)
    compiled = agent.first_priorities(sequences)
    agent.compiler.whole.clear()
    assert compiled == pytest.approx(agent.first_priorities(sequences), rel=1e-4)


def test_an_update_with_the_delayed_actor_and_one_without_each_get_a_graph():
    make = partial(quick_dqn, "Pendulum-v1", rl.TD3, gradient_steps=40, lr=1e-4, critic_lr=1e-4)
    assert graphs_of(both_ways(make, 48)) == 2


def test_notes_that_a_user_keeps_in_python_are_all_made():
    moves, kicks = [], []
    agent = quick_dqn("Pendulum-v1", rl.SAC, compile=True)
    agent.learn(48, progress=False)
    before, agent.soft_update = agent.updates, lambda *_: moves.append(1)
    agent.learn(200, progress=False)
    assert len(moves) == agent.updates - before

    def process(noise, draws):
        kicks.append(len(draws))
        return draws

    agent = quick_dqn("Pendulum-v1", rl.DDPG, noise=lambda _: process, compile=True)
    agent.learn(200, progress=False)
    assert sum(kicks) == 200 - agent.config.learning_starts


def change_the_betas(agent):
    agent.optimizer.inner.param_groups[0]["betas"] = (0.5, 0.5)


def rewind_the_statistics(agent):
    state = copy.deepcopy(agent.optimizer.state_dict())
    for statistics in state["state"].values():
        statistics["exp_avg"].zero_()
    agent.optimizer.load_state_dict(state)


@pytest.mark.parametrize("change", [change_the_betas, rewind_the_statistics])
def test_a_whole_update_gives_way_to_its_parts_when_the_optimiser_changes(change):
    def make(compile):
        agent = quick_dqn(compile=compile)
        agent.learn(64, progress=False)
        assert ("update" in agent.compiler.whole) == compile
        change(agent)
        return agent

    agent = both_ways(make, 64)
    assert "update" not in agent.compiler.whole
    assert graphs_of(agent) == 1


@pytest.mark.parametrize("cls", [rl.DQN, Hooked])
def test_layers_that_are_frozen_between_calls_stay_as_they_are(cls):
    kept = []

    def make(compile):
        agent = quick_dqn(cls=cls, compile=compile)
        agent.learn(64, progress=False)
        for each in agent.online.encoder.requires_grad_(False).parameters():
            kept.append((each, each.clone()))
        return agent

    both_ways(make, 64)
    assert kept and all(torch.equal(*pair) for pair in kept)


def test_a_whole_update_stops_at_a_gradient_that_is_not_finite():
    floor = torch.ones(())

    class Steep(nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs) + (0 * self.bias + floor).sqrt()

    agent = quick_dqn(encoder=lambda shape: Steep(shape[0], 4), compile=True)
    agent.learn(64, progress=False)
    floor.zero_()
    with pytest.raises(FloatingPointError, match="gradient"):
        agent.learn(8, progress=False)
    assert agent.compiler.whole["update"].graphs
    assert all(each.isfinite().all() for each in agent.online.parameters())


def test_python_runs_only_to_record_and_to_check():
    calls = []

    class Counting(rl.DQN):
        def loss(self, batch):
            calls.append(self.updates)
            return super().loss(batch)

    agent = quick_dqn(cls=Counting, compile=True)
    agent.learn(200, progress=False)
    assert agent.updates == 23
    assert calls == [0, 0, 0, 1, 3, 7, 15]
    assert agent.compiler.steps[0].builds == 1


def test_only_a_common_shape_gets_a_graph_of_its_own():
    class Uneven(rl.DQN):
        def update(self, batch):
            size = 4 if self.updates % 10 == 9 else 8 if self.updates % 2 else 16
            super().update(batch._make(each if each is None else each[:size] for each in batch))
            return {"td_errors": batch.rewards}

    agent = quick_dqn(cls=Uneven, compile=True, gradient_steps=50)
    agent.learn(48, progress=False)
    assert [shapes[0][0][0] for shapes in agent.compiler.losses["loss"].graphs] == [16, 8]


class Branching(rl.DQN):
    def loss(self, batch):
        return super().loss(batch if batch.rewards.sum() > 0 else batch._replace(weights=None))


class ThroughNumPy(rl.DQN):
    def loss(self, batch):
        rewards = torch.from_numpy(batch.observations.numpy()[:, 0])
        return super().loss(batch._replace(rewards=rewards))


class Sampling(rl.DQN):
    def loss(self, batch):
        noise = torch.empty_like(batch.rewards).normal_(generator=self.generator)
        return super().loss(batch._replace(rewards=batch.rewards + noise))


class Counted(rl.DQN):
    def loss(self, batch):
        return super().loss(batch._replace(rewards=batch.rewards + self.updates))


class WithArrays(rl.DQN):
    def update(self, batch):
        return super().update(batch._replace(weights=np.ones(1)))

    def loss(self, batch):
        return super().loss(batch._replace(weights=None))


@pytest.mark.parametrize(
    ("cls", "cure"),
    [
        (Branching, "test_compiling.py, in loss. Use torch.where"),
        (ThroughNumPy, "NumPy"),
        (Sampling, "torch.randn"),
        (Counted, "self.now"),
        (WithArrays, "ndarray"),
    ],
)
def test_what_cannot_be_compiled_is_said_once_and_trains_as_it_would_have(cls, cure):
    with pytest.warns(UserWarning, match=f"{cls.__name__}.loss cannot be compiled.*{cure}") as said:
        both_ways(partial(quick_dqn, cls=cls), 80).learn(32, progress=False)
    assert len(said) == 1


def test_a_number_that_is_changed_between_calls_is_noticed_at_once():
    class Weighted(rl.DQN):
        factor = 1.0

        def loss(self, batch):
            return super().loss(batch._replace(rewards=self.factor * batch.rewards))

    agents = [quick_dqn(cls=Weighted, compile=each) for each in (False, True)]
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        for agent in agents:
            agent.learn(96, progress=False)
            agent.factor = -1.0
            agent.learn(32, progress=False)
    assert ["has changed" in str(each.message) for each in said] == [True]
    assert agents[1].value(np.zeros(4)) == pytest.approx(agents[0].value(np.zeros(4)), rel=1e-3)


def test_an_agent_without_a_loss_is_told_so():
    class Idle(rl.Agent):
        def build(self):
            pass

        def iterate(self):
            self.steps += 1

    with pytest.warns(UserWarning, match=r"loss\(self, batch\)"):
        Idle("CartPole-v1", compile=True).learn(2, progress=False)


def test_a_fault_in_the_loss_is_raised_as_it_is():
    class Faulty(rl.DQN):
        def loss(self, batch):
            return batch.rewards / missing  # noqa: F821

    with pytest.raises(NameError, match="missing"):
        quick_dqn(cls=Faulty, compile=True).learn(40, progress=False)


def test_a_gradient_that_is_not_finite_stops_the_run_and_spares_the_weights():
    class Steep(rl.DQN):
        def loss(self, batch):
            loss, diagnostics = super().loss(batch)
            return loss + (self.online.head.bias * 0 + self.floor).sqrt().sum(), diagnostics

    agent = quick_dqn(cls=Steep, compile=True)
    agent.floor = torch.ones(())
    agent.learn(48, progress=False)
    agent.floor.zero_()
    with pytest.raises(FloatingPointError, match="gradient"):
        agent.learn(8, progress=False)
    assert all(each.isfinite().all() for each in agent.online.parameters())


def test_a_checkpoint_goes_on_either_way(tmp_path):
    agent = quick_dqn(compile=True)
    agent.learn(48, progress=False)
    agent.save(tmp_path / "agent.pt", replay=True)
    assert rl.load(tmp_path / "agent.pt").config.compile
    assert learned_state(rl.load(tmp_path / "agent.pt", compile=False)) == learned_state(agent)
    both_ways(partial(rl.load, tmp_path / "agent.pt"), 48)


def test_statistics_that_are_loaded_in_mid_run_are_the_ones_used():
    def rewind(agent):
        if agent.steps == 40:
            agent.kept = copy.deepcopy(agent.optimizer.state_dict())
        if agent.steps == 64:
            agent.optimizer.load_state_dict(agent.kept)

    class Rewinding(rl.DQN):
        def learn(self, steps, progress):
            return super().learn(steps, progress=progress, callback=rewind)

    both_ways(partial(quick_dqn, cls=Rewinding), 96)


def test_a_copy_trains_its_own_weights():
    agent, untouched = (quick_dqn(compile=True) for _ in range(2))
    for each in (agent, untouched):
        each.learn(48, progress=False)
        each.close()
    twin = copy.deepcopy(agent)
    twin.learn(48, progress=False)
    assert same_run(agent, untouched)
    assert graphs_of(twin) == 1
    assert not torch.equal(twin.online.head.weight, agent.online.head.weight)


def test_no_bias_stays_inside_its_product_on_a_cpu(monkeypatch):
    recordings = []

    def kept(recording, examples):
        recordings.append(recording)
        return torch.no_grad()(recording)

    monkeypatch.setattr("rl_book.training.compiling.graphs.compiled", kept)
    ACTING["DRQN"](compile=True).learn(40, progress=False)
    targets = [node.target for each in recordings for node in each.graph.nodes]
    assert torch.mm in targets
    assert not any("addmm" in str(each) for each in targets)

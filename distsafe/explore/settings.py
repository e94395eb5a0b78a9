"""The settings of an exploring agent, and of a run."""

from pathlib import Path

from pydantic import Field

from distsafe.settings import Settings


class _Shared(Settings):
    delta: float = Field(0.1, gt=0, lt=1, description="The chance that any episode exceeds eta")
    bonus_scale: float | None = Field(
        None, ge=0, description="Use the paper's bonus times this, and its shield. Not guaranteed"
    )
    meta_episodes: bool | None = Field(
        None, description="Stitch explorer steps across episodes. By default with bonus_scale only"
    )
    target_tries: int = Field(3, ge=1, le=10**9, description="Episodes to wait for a target state")
    rebuild_growth: float | None = Field(
        None, ge=0, description="Plan again once the data has grown by this share"
    )


class AgentSettings(_Shared):
    eta: float = Field(ge=0, description="Each episode's budget, in reward units")
    episodes: int = Field(10_000, ge=1, description="Episodes planned; only the bonus uses it")


class RunSettings(_Shared):
    """What is left out depends on the environment."""

    eta: float | None = Field(None, ge=0, description="Each episode's budget, in reward units")
    episodes: int | None = Field(None, ge=1, le=10**9, description="Online episodes")
    log: Path | None = Field(None, description="A log to warm-start from")
    offline_episodes: int | None = Field(
        None, ge=0, le=10**6, description="Episodes of random actions to warm-start from"
    )
    horizon: int | None = Field(None, ge=1, description="Steps in an episode")
    reward_range: tuple[float, float] | None = Field(
        None, description="The lowest and highest reward of one step"
    )

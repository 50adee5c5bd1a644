from benchmarks import shop


def test_learned_slates_beat_the_best_fixed_slate():
    clicks = shop.slate_clicks(seed=0, rounds=2000)
    assert clicks["best fixed"] < clicks["learned"]


def test_nightly_rewards_teach_about_as_well_as_live_ones_a_day_late():
    nightly, live = (
        sum(shop.regret_by_delivery(seed, delivery, 6, 500) for seed in range(2))
        for delivery in ("nightly", "a day late")
    )
    assert nightly < 1.15 * live

from astar_planner.navigation.map_order import MapOrder


def test_a_map_that_reaches_both_subscribers_counts_once_though_the_clock_steps_back():
    for first in (True, False):
        order = MapOrder()
        for sent in (1000, 1001, 5, 6, 1002):
            assert [order.is_new_map(sent, latched) for latched in (first, not first)] == [1, 0]


def test_the_slower_subscriber_does_not_undo_a_newer_map():
    order = MapOrder()
    heard = [(10, True), (11, True), (10, False), (11, False), (12, False)]
    assert [order.is_new_map(*each) for each in heard] == [1, 1, 0, 0, 1]


def test_a_patch_that_overtakes_its_map_is_applied_again_and_an_overtaken_one_dropped():
    order = MapOrder()
    assert order.is_new_patch("before", 9, wall=0)
    assert order.is_new_patch("after", 11, wall=0)
    assert order.patches_after(10, wall=0.1) == ["after"]
    assert not order.is_new_patch("late", 8, wall=0.2)


def test_patches_go_on_when_the_clock_steps_back_and_old_ones_do_not_return():
    order = MapOrder()
    assert order.is_new_map(1000, True)
    order.patches_after(1000, wall=0)
    assert order.is_new_patch("old", 1060, wall=60)
    assert order.is_new_patch("new", 5, wall=61)
    assert order.is_new_map(6, True)
    assert order.patches_after(6, wall=62) == []

"""From a program on tokens to the same program on beats of K tokens.

Each word becomes K words, one for each lane, whose *positions* are now beats. The schedule for one
lane then takes them as they are. With two lanes, a running sum of x is:

    total = x0 + x1
    carry = the sum of `total` over the earlier beats      the only loop
    lanes = carry + x0, carry + total

A lane past the end of the frame is *dead*. It holds anything, and only a frame's last beat has one.
"""

# --vocab 0..10 --max-len 16
"""In RASP-L's NumPy library: after digits and a 10, it predicts them in reverse and another 10."""

from np_rasp import firsts, full, index_select, indices

END = 10


def next_token(x):
    prompt_end = firsts(x, full(x, END))
    written = indices(x) - prompt_end
    return index_select(x, prompt_end - 1 - written, default=END)

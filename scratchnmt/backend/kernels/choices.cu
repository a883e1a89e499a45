// The search's choices: decoding/choices.py, derivations/10-beam-search.md.

const int EOS = 2;

// The `forbid` of choices.py, for row n. `left` is how many more pieces it has room for.
DEVICE void forbid(int n, Reals z, Ints banned, Ints reserved, int owed, int written, int left) {
  int owes = 0, count = reserved.shape[0], last = 0;
  for (int bit = 0; bit < count; bit++) {
    owes += owed >> bit & 1;
    last = reserved(bit) > last ? reserved(bit) : last;
  }
  auto is_special = [&](int j) {
    bool found = j == EOS;
    for (int bit = 0; bit < count && j <= last; bit++) found |= j == reserved(bit);
    return found;
  };
  if (left <= owes) {
    FOR_COLUMNS(j, z.shape[1]) if (!is_special(j)) z(n, j) = minus_infinity();
  } else {
    FOR_COLUMNS(i, banned.shape[0]) if (!is_special(banned(i))) z(n, banned(i)) = minus_infinity();
  }
  FOR_COLUMNS(bit, count) if (!(owed >> bit & 1)) z(n, reserved(bit)) = minus_infinity();
  if (is_leader() && (written == 0 || owed != 0)) z(n, EOS) = minus_infinity();
}

DEVICE void forbid_repeats(int n, Reals z, Ints paths, int written, int ngram) {
  FOR_COLUMNS(start, written - ngram + 1) {
    int same = 0, latest = written - ngram + 1;
    while (same < ngram - 1 && paths(n, start + same) == paths(n, latest + same)) same++;
    if (same == ngram - 1) z(n, paths(n, start + same)) = minus_infinity();
  }
}

// Nothing is sorted: the largest logit is found k times, and struck out each time.
MIRRORS(5c497788d0654b32)
GRID(per_row, logits)
KERNEL top_k(Reals logits, Ints live, Ints banned, Ints reserved, Ints owed, Ints written,
             Ints limits, Ints paths, Number ngram, Ints candidates, Reals log_p) {
  int n = this_row(), V = logits.shape[1];
  if (!live(n)) return;
  auto z = [&](int j) { return logits(n, j); };
  real largest = reduce<Max, real>(V, z);
  real log_total = largest + log(reduce<Sum, real>(V, [&](int j) { return exp(z(j) - largest); }));
  forbid(n, logits, banned, reserved, owed(n), written(n), limits(n) - written(n));
  if (ngram > 0) forbid_repeats(n, logits, paths, written(n), ngram);
  each_largest(V, candidates.shape[1], z, [&](int rank, int best, real top) {
    if (best == V || isnan(log_total)) best = 0;
    candidates(n, rank) = best;
    log_p(n, rank) = top - log_total;
    logits(n, best) = minus_infinity();
  });
}

// One thread serves a sentence. Each slot's candidates are in order, so the next best of all is
// the best of their heads, and `parents` counts how many each has given until it gets its values.
MIRRORS(d1cf54458c240e3a)
GRID(per_row, pieces)
KERNEL extend_beams(Ints candidates, Reals log_p, Ints reserved, Ints pieces, Doubles totals,
                    Ints live, Ints owed, Ints written, Ints room, Ints parents, Doubles history) {
  if (!is_leader()) return;
  int a = this_row(), K = pieces.shape[1], now = written(a, 0) % history.shape[0], ended = 0;
  for (int slot = 0; slot < K; slot++) parents(a, slot) = live(a, slot) ? 0 : log_p.shape[2];
  for (int slot = 0; slot < K; slot++) {
    double best = minus_infinity();
    int parent = 0;
    for (int old = 0; old < K && slot < room(a, 0); old++) {
      if (parents(a, old) == log_p.shape[2]) continue;
      double extended = totals(a, old) + log_p(a, old, parents(a, old));  // (10.1)
      if (extended > best) best = extended, parent = old;                 // (10.2)
    }
    pieces(a, slot) = best > minus_infinity() ? candidates(a, parent, parents(a, parent)++) : 0;
    history(now, a, slot, 0) = parent;
    history(now, a, slot, 1) = pieces(a, slot);
    history(now, a, slot, 2) = best;
    ended += pieces(a, slot) == EOS;
    live(a, slot) = owed(a, parent);  // kept here until no slot needs its parent's any more
  }
  for (int slot = 0; slot < K; slot++) {
    owed(a, slot) = live(a, slot);
    for (int bit = 0; bit < reserved.shape[0]; bit++)
      if (pieces(a, slot) == reserved(bit)) owed(a, slot) &= ~(1 << bit);
    totals(a, slot) = history(now, a, slot, 2);
    live(a, slot) = totals(a, slot) > minus_infinity() && pieces(a, slot) != EOS;
    parents(a, slot) = a * K + int(history(now, a, slot, 0));
    room(a, slot) -= ended;
    written(a, slot) += 1;
  }
}

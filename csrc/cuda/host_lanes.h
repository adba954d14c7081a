// cuda/lanes.h on the host, for tests without a GPU. Blocks are spread over threads, and a block's lanes
// take turns on its thread, each on a stack of its own. This finds faults of indexing and reduction, not
// races.
#pragma once

#include <setjmp.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <vector>

#include "core/threads.h"

#define FASTREL_DEVICE inline

namespace fastrel {
namespace host {

// What one lane shows the others in a warp operation.
struct alignas(16) Offer {
  char bytes[32];
};

class Block {
 public:
  int index = 0, current = 0;
  std::vector<Offer> shared;

  static Block& running() {
    static thread_local Block block;
    return block;
  }

  void run(int block, int n_lanes, size_t shared_bytes, const std::function<void()>& body) {
    index = block;
    body_ = &body;
    // NaN in every float, so that reading what nobody wrote shows in the result.
    shared.resize(shared_bytes / sizeof(Offer) + 1);
    memset(shared.data(), 0xff, shared.size() * sizeof(Offer));
    while (int(stacks_.size()) < n_lanes) stacks_.emplace_back(new char[kStackBytes]);
    lanes_.assign(size_t(n_lanes), Lane{});
    warps_.assign(size_t(n_lanes / 32), Warp{});
    barrier_ = {n_lanes, 0, 0};
    current = n_lanes - 1;
    if (!sigsetjmp(finished_, 0)) resume_next();
  }

  void sync_block() { wait(barrier_); }
  void sync_warp() { wait(warps_[current / 32].barrier); }

  // Every lane's value. Two sets of offers alternate, so that one barrier is enough.
  template <class T>
  const Offer* exchange(const T& value) {
    static_assert(sizeof(T) <= sizeof(Offer));
    Offer* offers = warps_[current / 32].offers[lanes_[current].n_exchanges++ % 2];
    memcpy(&offers[current % 32], &value, sizeof value);
    sync_warp();
    return offers;
  }

 private:
  static constexpr size_t kStackBytes = 128 << 10;

  struct Barrier {
    int expected, arrived;
    unsigned generation;
  };
  struct Warp {
    Barrier barrier{32, 0, 0};
    Offer offers[2][32];
  };
  struct Lane {
    sigjmp_buf position;
    bool started, done;
    unsigned n_exchanges;
  };

  void release_if_complete(Barrier& barrier) {
    idle_turns_ = 0;
    if (barrier.arrived == barrier.expected) barrier = {barrier.expected, 0, barrier.generation + 1};
  }

  void wait(Barrier& barrier) {
    const unsigned generation = barrier.generation;
    ++barrier.arrived;
    release_if_complete(barrier);
    while (barrier.generation == generation) yield();
  }

  __attribute__((noinline)) void yield() {
    if (++idle_turns_ > 2 * int(lanes_.size())) {
      fputs("a kernel's lanes wait at different barriers\n", stderr);
      abort();
    }
    if (!sigsetjmp(lanes_[current].position, 0)) resume_next();
  }

  // setcontext costs a system call, so it only starts a lane; siglongjmp resumes one.
  [[noreturn]] void resume_next() {
    if (barrier_.expected == 0) siglongjmp(finished_, 1);
    do {
      current = current + 1 == int(lanes_.size()) ? 0 : current + 1;
    } while (lanes_[current].done);
    if (lanes_[current].started) siglongjmp(lanes_[current].position, 1);
    lanes_[current].started = true;
    getcontext(&start_);
    start_.uc_stack.ss_sp = stacks_[current].get();
    start_.uc_stack.ss_size = kStackBytes;
    makecontext(&start_, run_lane, 0);
    setcontext(&start_);
    abort();
  }

  static void run_lane() {
    Block& block = running();
    (*block.body_)();
    block.lanes_[block.current].done = true;
    for (Barrier* barrier : {&block.barrier_, &block.warps_[block.current / 32].barrier}) {
      --barrier->expected;
      block.release_if_complete(*barrier);
    }
    block.resume_next();
  }

  const std::function<void()>* body_ = nullptr;
  std::vector<std::unique_ptr<char[]>> stacks_;
  std::vector<Lane> lanes_;
  std::vector<Warp> warps_;
  Barrier barrier_{};
  int idle_turns_ = 0;
  ucontext_t start_;
  sigjmp_buf finished_;
};

template <class T>
T offered(const Offer* offers, int lane) {
  T value;
  memcpy(&value, &offers[lane], sizeof value);
  return value;
}

}  // namespace host

inline int thread_index() { return host::Block::running().current; }
inline int block_index() { return host::Block::running().index; }
inline void sync_block() { host::Block::running().sync_block(); }
inline void sync_warp() { host::Block::running().sync_warp(); }
inline void prefetch(const void*) {}

inline void store_if(bool condition, float* global, float x) {
  if (condition) *global = x;
}

template <class T>
T shuffle(T value, int lane) {
  return host::offered<T>(host::Block::running().exchange(value), lane);
}

template <class T>
T shuffle_xor(T value, int bits) {
  return shuffle(value, (thread_index() % 32) ^ bits);
}

template <class T>
T* shared_memory() {
  return reinterpret_cast<T*>(host::Block::running().shared.data());
}

template <class Body>
void launch_blocks(const Launch& launch, int64_t n_blocks, size_t shared_bytes, const Body& body) {
  const std::function<void()> run_body = [&body] { body(); };
  parallel_for(launch, n_blocks, [&](int64_t block) {
    host::Block::running().run(int(block), Body::kThreads, shared_bytes, run_body);
  });
}

}  // namespace fastrel

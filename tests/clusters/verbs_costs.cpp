// Counts what rank 0 asks of its adapter, and the bytes that it copies, for operations on rank 1.
// That is stopped during the puts and gets, so it runs no instruction for them. Each kind prints
// "NAME TURNS WRITES READS SENDS INLINE REGISTRATIONS COPIED".

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <farside/farside.hpp>
#include <fstream>
#include <numeric>
#include <vector>

namespace {

struct Counts {
  std::atomic<long> writes, reads, sends, inlined, registrations, copied;
} counts;
/// The queue pair of the last write, and how many reads have gone on another.
const ibv_qp* written_pair = nullptr;
long reads_apart = 0;

decltype(ibv_context_ops::post_send) real_post_send = nullptr;

int counted_post_send(ibv_qp* pair, ibv_send_wr* requests, ibv_send_wr** refused) {
  for (const ibv_send_wr* one = requests; one != nullptr && pair->qp_type == IBV_QPT_RC;
       one = one->next) {
    // UCX writes nothing to ask for a completion.
    if (one->num_sge == 0 || one->sg_list->length == 0) continue;
    ++(one->opcode == IBV_WR_RDMA_WRITE  ? counts.writes
       : one->opcode == IBV_WR_RDMA_READ ? counts.reads
                                         : counts.sends);
    if (one->opcode == IBV_WR_RDMA_WRITE) written_pair = pair;
    if (one->opcode == IBV_WR_RDMA_READ && written_pair != nullptr && written_pair != pair)
      ++reads_apart;
    counts.inlined += (one->send_flags & IBV_SEND_INLINE) != 0 ? 1 : 0;
  }
  return real_post_send(pair, requests, refused);
}

template <class Function>
Function* from_verbs(const char* name) {
  return reinterpret_cast<Function*>(
      dlsym(dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD), name));
}

/// The first turn connects, fetches the key and registers the buffer.
void count(const char* name, int turns, const auto& work) {
  work();
  counts.writes = counts.reads = counts.sends = counts.inlined = counts.registrations =
      counts.copied = 0;
  for (int turn = 0; turn < turns; ++turn) work();
  std::printf("%s %d %ld %ld %ld %ld %ld %ld\n", name, turns, counts.writes.load(),
              counts.reads.load(), counts.sends.load(), counts.inlined.load(),
              counts.registrations.load(), counts.copied.load());
}

void stop(pid_t process) {
  kill(process, SIGSTOP);
  for (std::string word; word != "T";) {
    std::ifstream("/proc/" + std::to_string(process) + "/stat") >> word >> word >> word;
  }
}

}  // namespace

// These take the place of the libraries' in the whole process.
extern "C" {
ibv_context* counted_open(ibv_device* device) __asm__("ibv_open_device");
ibv_context* counted_open(ibv_device* device) {
  ibv_context* context = from_verbs<decltype(counted_open)>("ibv_open_device")(device);
  if (context != nullptr) real_post_send = std::exchange(context->ops.post_send, counted_post_send);
  return context;
}
ibv_mr* counted_register(ibv_pd* domain, void* start, std::size_t bytes, std::uint64_t iova,
                         unsigned rights) __asm__("ibv_reg_mr_iova2");
ibv_mr* counted_register(ibv_pd* domain, void* start, std::size_t bytes, std::uint64_t iova,
                         unsigned rights) {
  ++counts.registrations;
  return from_verbs<decltype(counted_register)>("ibv_reg_mr_iova2")(domain, start, bytes, iova,
                                                                    rights);
}
void* counted_memcpy(void* to, const void* from, std::size_t bytes) __asm__("memcpy");
void* counted_memcpy(void* to, const void* from, std::size_t bytes) {
  static const auto real = reinterpret_cast<decltype(&counted_memcpy)>(dlsym(RTLD_NEXT, "memmove"));
  counts.copied += static_cast<long>(bytes);
  return real(to, from, bytes);
}
}

int main() {
  farside::Job job = farside::join();
  std::vector<long> sent(32 * 1024);
  std::vector<long> back(sent.size());
  std::iota(sent.begin(), sent.end(), 1);
  const auto words = job.allocate<long>(sent.size());
  const auto echo = job.define("echo", [](int /*from*/, long value) { return value; });
  words.local()[0] = getpid();
  job.barrier();
  if (job.rank() == 0) {
    std::printf("registered %ld\n", counts.registrations.load());
    count("request", 50, [&] { std::ignore = echo.call(1, 1).get(); });
    const auto target = static_cast<pid_t>(job.get(words.at(1)));
    job.flush();
    stop(target);
    count("put", 50, [&] {
      job.put(words.at(1), 1L);
      job.flush(1);
    });
    count("put_large", 10, [&] {
      job.put(words.at(1), sent);
      job.flush(1);
    });
    std::printf("reads apart %ld\n", reads_apart);
    count("get_large", 10, [&] { job.get(words.at(1), back); });
    kill(target, SIGCONT);
    if (back != sent) job.exit(1);
  }
  job.finish();
}

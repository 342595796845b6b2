// Counts the words of a file in a hash table that is spread over the ranks. Each rank reads its
// share of the file and sends every word, as an active message, to the rank that owns its hash.
// A word is what stands between white space, byte for byte, so UTF-16 is refused.
//
//   farside run -n 4 -- wordcount [--all] [FILE]

#include <algorithm>
#include <cctype>
#include <chrono>
#include <farside/farside.hpp>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

using Table = std::unordered_map<std::string, long>;

std::filebuf open_text(const std::string& path) {
  if (!std::filesystem::exists(path)) throw std::runtime_error("no such file");
  if (!std::filesystem::is_regular_file(path)) throw std::runtime_error("not a regular file");
  std::filebuf file;
  if (file.open(path, std::ios::in) == nullptr) throw std::runtime_error("it cannot be opened");
  std::string start(4096, ' ');
  file.sgetn(start.data(), std::ssize(start));
  // Without a byte order mark, the zero bytes of white space and Latin letters show the encoding.
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF") ||
      start.find('\0') != std::string::npos) {
    throw std::runtime_error(
        "it is UTF-16, UTF-32 or no text; save it as UTF-8, as with iconv -f UTF-16 -t UTF-8");
  }
  return file;
}

/// Share `index` of `shares`. Each is extended to the end of the word that it would cut.
std::string read_share(const std::string& path, int index, int shares) {
  std::filebuf file = open_text(path);
  const auto bytes = static_cast<std::streamoff>(std::filesystem::file_size(path));
  const auto start_of = [&](int share) {
    std::streamoff at = file.pubseekpos(bytes * share / shares);
    while (share > 0 && at < bytes && std::isspace(file.sbumpc()) == 0) ++at;
    return at;
  };
  const std::streamoff begin = start_of(index);
  std::string text(start_of(index + 1) - begin, ' ');
  file.pubseekpos(begin);
  file.sgetn(text.data(), std::ssize(text));
  if (index == 0 && text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);  // a byte order mark
  return text;
}

void report(const Table& table, bool all, int ranks, std::chrono::duration<double> time) {
  std::vector<std::pair<long, std::string_view>> rows;
  long words = 0;
  for (const auto& [word, count] : table) {
    rows.emplace_back(count, word);
    words += count;
  }
  std::sort(rows.begin(), rows.end(), [](const auto& one, const auto& other) {
    return one.first != other.first ? one.first > other.first : one.second < other.second;
  });
  if (!all && rows.size() > 10) rows.resize(10);
  for (const auto& [count, word] : rows) std::cout << std::setw(7) << count << ' ' << word << '\n';
  std::cout.flush();
  std::cerr << words << " words, " << table.size() << " different, on " << ranks
            << (ranks == 1 ? " rank: " : " ranks: ") << std::fixed << std::setprecision(2)
            << static_cast<double>(words) / time.count() / 1e6 << " million words a second\n";
}

void count_words(farside::Job& job, const std::string& path, bool all) {
  // Rank 0 looks first, so that a bad path is reported once.
  if (job.rank() == 0) open_text(path);

  // A word too long for one message comes in pieces, and the last of them brings the count.
  Table table;
  std::vector<std::string> arriving(job.size());
  const auto add = job.define("add", [&](int from, std::string_view piece, long count) {
    arriving[from] += piece;
    if (count == 0) return;
    table[arriving[from]] += count;
    arriving[from].clear();
  });
  const auto send = [&](int rank, std::string_view word, long count) {
    constexpr std::size_t kPiece = farside::kMaxMediumBytes / 2;
    for (; word.size() > kPiece; word.remove_prefix(kPiece)) {
      add.send(rank, word.substr(0, kPiece), 0);
    }
    add.send(rank, word, count);
  };

  std::istringstream text(read_share(path, job.rank(), job.size()));
  job.barrier();
  const auto start = std::chrono::steady_clock::now();
  for (std::string word; text >> word;) {
    send(static_cast<int>(std::hash<std::string>{}(word) % job.size()), word, 1);
  }
  job.quiesce();  // every word has been counted
  const auto time = std::chrono::steady_clock::now() - start;

  if (job.rank() != 0) {
    for (const auto& [word, count] : table) send(0, word, count);
  }
  job.quiesce();
  if (job.rank() == 0) report(table, all, job.size(), time);
}

}  // namespace

int main(int argc, char** argv) {
  farside::Job job = farside::join();
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool all = std::erase(arguments, "--all") != 0;
  const std::string path = arguments.empty() ? "/usr/share/common-licenses/GPL-3" : arguments[0];
  if (arguments.size() > 1 || path.starts_with('-')) {
    if (job.rank() == 0) std::cerr << "usage: wordcount [--all] [FILE]\n";
    job.barrier();
    job.exit(2);
  }

  try {
    count_words(job, path, all);
  } catch (const std::exception& error) {
    std::cerr << "wordcount: " << path << ": " << error.what() << '\n';
    job.exit(1);
  }
  job.finish();
}

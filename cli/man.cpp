// flopwise man
#include <algorithm>
#include <cctype>
#include <map>

#include "arguments.hpp"
#include "flopwise/core/version.hpp"
#include "flopwise/text/strings.hpp"
#include "help.hpp"

namespace flopwise::cli {
namespace {

// The rules that hold for many flags.
std::vector<HelpSection> general_rules() {
  return {{"Amounts",
           R"(
An amount is read exactly, as in 600M, 4.1G, 1e9, 1,000,000 or 256KiB. The prefixes k, M, G and T are powers of 1000,
and Ki, Mi, Gi and Ti are powers of 1024. Every flag that takes bytes tells them from bits.)",
           {{"8G, 8GB, 8GiB, 8GB/s, 8GBps", "These are bytes."},
            {"8Gbit, 8Gbit/s", "These are bits."},
            {"8Gb, 8Gb/s, 8Gbps, 8gbps", "As a rate these are bits. As a size they could be either, and are refused."},
            {"8gb, 8gb/s", "As a size these are bytes. As a rate they could be either, and are refused."}}},
          {"Patterns", R"(
A REGEX has ECMAScript syntax without back-references, and may match any part of a name. A pattern is refused if it
nests more than 100 parentheses, or has more than 5,000 terms once its counted repeats are written out. It is also
refused if one search takes more than 1,000,000 steps and 100 for each byte of the name.)"},
          {"Output files", R"(
Without --format, the ending of -o chooses the format: .json, .csv, .md, .dot, .html, .svg or .tex, in any letter case.
An ending that promises a format which the subcommand lacks, such as .png or .xlsx, is refused. Any other ending, such
as .txt, gets the subcommand's first format.

A regular file is replaced in one step, so a full disk or a signal leaves the old one whole. Links are followed and
permissions are kept. Pipes and devices such as /dev/stdout are written directly.

An output never replaces an input, by any path or link; that is exit status 2. The inputs are the model, its external
data or checkpoint, what TensorFlow or Keras saved in its folder, a device file, a file of timings, and the models that
such a file names.)"},
          {"Damaged files", R"(
One changed byte can crash or hang the HDF5 library. The config of an .h5 file is therefore read in a child process,
which may take 1 s of processor time, 60 s by the clock and 1 GiB of memory. HDF5 keeps no checksum of the config, so a
changed digit in it is simply another model.)"}};
}

// Writes the macros of man(7).
class ManPage {
 public:
  explicit ManPage(std::ostream& out) : out_(out) {}

  void write(const CLI::App& app) {
    out_ << ".TH FLOPWISE 1 \"\" \"flopwise " FLOPWISE_VERSION "\" \"User Commands\"\n.nr HY 0\n.nh\n.ad l\n";
    write_title(".SH", "NAME");
    write_line("flopwise - " + detail::in_lower_case(app.get_description().substr(0, 1)) +
               app.get_description().substr(1));
    write_topic({"Synopsis", "  " + usage_of(app)});
    write_topic({"Description", app.get_footer()});
    for (const HelpSection& section : sections_of(app, false)) write_topic(section);
    for (const CLI::App* subcommand : app.get_subcommands({})) write_subcommand(*subcommand);
    for (const HelpSection& section : general_rules()) write_topic(section);
    write_topic(exit_statuses());
  }

 private:
  struct Described {
    HelpEntry entry;
    std::string subcommand;
  };

  // Without these escapes, a reader could not copy a flag or a quote from the page.
  void write_line(std::string text) {
    for (const auto& [plain, escape] :
         {std::pair("\\", "\\e"), {"-", "\\-"}, {"'", "\\(aq"}, {"\"", "\\(dq"}, {"^", "\\(ha"}, {"~", "\\(ti"}})
      detail::replace_all(text, plain, escape);
    out_ << (text.starts_with('.') ? "\\&" : "") << text << '\n';
  }

  void write_title(const char* macro, const std::string& title) {
    out_ << macro << ' ';
    write_line(title);
  }

  void write_body(const HelpSection& section) {
    for (const std::string& paragraph : paragraphs_of(section.text)) {
      const bool is_example = paragraph.starts_with(' ');
      out_ << (is_example ? ".PP\n.EX\n" : ".PP\n");
      write_line(paragraph);
      if (is_example) out_ << ".EE\n";
    }
    for (const HelpEntry& entry : section.entries) {
      write_title(".TP\n.B", entry.term);
      write_line(entry.text);
    }
  }

  void write_topic(const HelpSection& section) {
    std::string title = section.title;
    for (char& letter : title) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    write_title(".SH", title);
    write_body(section);
  }

  void write_subcommand(const CLI::App& app) {
    write_topic({app.get_name(), "  " + usage_of(app) + "\n\n" + app.get_description() + ".\n\n" + app.get_footer()});
    for (HelpSection section : sections_of(app, false)) {
      refer_to_earlier(section, app.get_name());
      write_title(".SS", section.title);
      write_body(section);
    }
  }

  // A flag that an earlier subcommand describes in the same words is only named.
  void refer_to_earlier(HelpSection& section, const std::string& subcommand) {
    std::map<std::string, std::vector<std::string>> shared;
    std::erase_if(section.entries, [&](const HelpEntry& entry) {
      const auto earlier = std::ranges::find(described_, entry, &Described::entry);
      if (earlier == described_.end()) return false;
      shared[earlier->subcommand].push_back(entry.term.substr(0, entry.term.find_first_of(", ")));
      return true;
    });
    for (const auto& [other, flags] : shared) section.text += "As for " + other + ": " + joined(flags) + ".\n";
    for (const HelpEntry& entry : section.entries) described_.push_back({entry, subcommand});
  }

  std::ostream& out_;
  std::vector<Described> described_;
};

class ManCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.footer(R"(
An installation by CMake has the page already. With another, such as pip's, read it so:

  flopwise man | man -l -)");
    whole_command_ = app.get_parent();
  }

  Exit run() override {
    write_output("", [&](std::ostream& out) { ManPage(out).write(*whole_command_); });
    return Exit::complete;
  }

 private:
  const CLI::App* whole_command_ = nullptr;
};

Registered<ManCommand> man_command("man", "Print the man page");

}  // namespace
}  // namespace flopwise::cli

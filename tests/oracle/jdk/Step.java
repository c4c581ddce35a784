/** One line of a script. README.md in the folder above lists them. */
final class Step {
  private final String[] words;

  Step(Object... parts) {
    words = new String[parts.length];
    for (int i = 0; i < parts.length; i++) words[i] = parts[i].toString();
  }

  String verb() {
    return words[0];
  }

  String word(int index) {
    return words[index];
  }

  int number(int index) {
    return Integer.parseInt(words[index]);
  }

  @Override
  public String toString() {
    return String.join(" ", words);
  }
}

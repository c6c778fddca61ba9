void check_compiled(const char* classifier_file);

int main(int, char** arguments) { check_compiled(arguments[1]); }

// mwfs-brick: serves one brick over a socket.
#include "base/log.h"
#include "base/path.h"
#include "base/process.h"
#include "options/options.h"
#include "options/quantity.h"
#include "server/server.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#define USAGE                                                                                      \
    "mwfs-brick --listen ADDRESS [--advertise ADDRESS] [--key FILE | --insecure] "                 \
    "[--heal-rate SIZE] DIRECTORY"

typedef struct Command {
    const char *listen;
    const char *advertise;
    const char *key_path;
    const char *spare_key_path;
    bool insecure;
    uint64_t heal_rate;
    bool only_informs;
    const char *directory;
    Address address;
} Command;

static void print_help(void)
{
    puts("Usage: " USAGE "\n\n"
         "Serves DIRECTORY, which is empty or a brick, in the foreground.\n"
         "An ADDRESS is host:port, [v6]:port or unix:/path.\n\n"
         "  --listen ADDRESS     where to listen\n"
         "  --advertise ADDRESS  where other bricks reach it, if not where the mount does\n"
         "  --key FILE           use TLS with this key, from `mwfsctl keygen`;\n"
         "                       given twice, callers may use either\n"
         "  --insecure           use TCP with no key: whoever can connect has all the data\n"
         "  --heal-rate SIZE     bytes a second for its healing, unless the mount sets a rate\n"
         "  -h, --help           print this\n"
         "  -V, --version        print the version");
}

static bool read_flags(Command *command, int argc, char **argv, GError **error)
{
    static const struct option flags[] = {
        {"listen", required_argument, NULL, 'l'},    {"advertise", required_argument, NULL, 'a'},
        {"key", required_argument, NULL, 'k'},       {"insecure", no_argument, NULL, 'i'},
        {"heal-rate", required_argument, NULL, 'r'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},         {0},
    };
    for (int flag;
         !command->only_informs && (flag = getopt_long(argc, argv, ":hV", flags, NULL)) != -1;) {
        switch (flag) {
        case 'l':
            command->listen = optarg;
            break;
        case 'a':
            command->advertise = optarg;
            break;
        case 'k':
            if (command->spare_key_path)
                return fail(error, EINVAL, "--key is given three times; a brick takes two keys");
            *(command->key_path ? &command->spare_key_path : &command->key_path) = optarg;
            break;
        case 'i':
            command->insecure = true;
            break;
        case 'r':
            if (!parse_size(optarg, &command->heal_rate) || command->heal_rate > MAX_HEAL_RATE)
                return fail(error, EINVAL,
                            "--heal-rate %s is not valid; give a size from 0 to %s, such as 20M",
                            optarg, format_size(MAX_HEAL_RATE).text);
            break;
        case 'h':
            print_help();
            command->only_informs = true;
            break;
        case 'V':
            puts("mwfs-brick " MWFS_VERSION);
            command->only_informs = true;
            break;
        default:
            return fail(error, EINVAL, "%s %s; usage: " USAGE, argv[optind - 1],
                        flag == ':' ? "needs a value" : "is not a known flag");
        }
    }
    return true;
}

static bool check_command(Command *command, int operands, GError **error)
{
    Address advertised = {.is_unix = true};
    if (operands != 1 || !command->listen)
        return fail(error, EINVAL, "give --listen and one DIRECTORY; usage: " USAGE);
    if (!address_parse(command->listen, &command->address, error) ||
        (command->advertise && !address_parse(command->advertise, &advertised, error)))
        return false;
    if (command->key_path && command->insecure)
        return fail(error, EINVAL, "--key and --insecure exclude each other; give only one");
    if (!command->address.is_unix && !command->key_path && !command->insecure)
        return fail(error, EINVAL,
                    "TCP needs --key FILE (make one with `mwfsctl keygen FILE`), or --insecure");
    return true;
}

static void on_stop(void *context)
{
    *(bool *)context = true;
}

static bool is_set(void *context)
{
    return *(bool *)context;
}

// Stopping needs no drain: a mount sends again whatever the brick had not committed.
static bool serve(const Command *command, GError **error)
{
    g_autoptr(Key) key = command->key_path ? key_load(command->key_path, error) : NULL;
    if (command->key_path && !key)
        return false;
    if (command->spare_key_path) {
        Key *spare = key_load(command->spare_key_path, error);
        if (!spare)
            return false;
        key_set_spare(key, spare);
    }
    process_prepare();
    bool must_stop = false;
    Reactor *reactor = reactor_new();
    reactor_on_stop_signal(reactor, on_stop, &must_stop);
    g_autofree char *path = path_absolute(command->directory);
    ServerConfig config = {
        reactor,           path, command->address, command->advertise, {key, command->insecure},
        command->heal_rate};
    Server *server = server_new(&config, error);
    if (server) {
        log_info("serving %s at %s", path, command->listen);
        sd_notify(true, "READY=1");
        reactor_run_until(reactor, is_set, &must_stop);
        server_free(server);
    }
    reactor_free(reactor);
    return must_stop;
}

static int run(int argc, char **argv, GError **error)
{
    Command command = {0};
    if (!read_flags(&command, argc, argv, error))
        return EXIT_USAGE;
    if (command.only_informs)
        return EXIT_SUCCESS;
    command.directory = argv[argc - 1];
    if (!check_command(&command, argc - optind, error))
        return EXIT_USAGE;
    return serve(&command, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    process_begin();
    g_autoptr(GError) error = NULL;
    int status = run(argc, argv, &error);
    if (error)
        log_error("%s", error->message);
    return status;
}

"""Random damaged networks, and the general routers written again on NetworkX."""

import networkx as nx
from hypothesis import strategies as st

import faultroute as fr


@st.composite
def damaged_networks(draw, max_nodes=12):
    """Any multigraph, connected or not, with some links and nodes failed."""
    count = draw(st.integers(2, max_nodes))
    node = st.integers(0, count - 1)
    links = draw(st.lists(st.tuples(node, node).filter(lambda ends: ends[0] != ends[1]), max_size=3 * count))
    network = fr.Network.from_links(count, links)
    dead_links = draw(st.sets(st.integers(0, len(links) - 1), max_size=count)) if links else ()
    return fr.Faults.numbered(network, links=dead_links, nodes=draw(st.sets(node, max_size=2)))


class Oracle:
    def __init__(self, faults):
        network = faults.network
        self.dead = set(faults.dead_nodes.nonzero()[0].tolist())
        self.ports = {}
        for node in range(network.node_count):
            channels = range(network.offsets[node], network.offsets[node + 1])
            neighbors = [int(network.neighbors[channel]) for channel in channels]
            failed = [faults.dead_links[network.channel_links[channel]] for channel in channels]
            self.ports[node] = [
                (neighbor, not (link_failed or {node, neighbor} & self.dead))
                for neighbor, link_failed in zip(neighbors, failed, strict=True)
            ]
        intact = nx.Graph({node: [neighbor for neighbor, _ in ports] for node, ports in self.ports.items()})
        live = nx.Graph({node: self.live_neighbors(node) for node in self.ports})
        live.remove_nodes_from(self.dead)
        self.fault_free = dict(nx.all_pairs_shortest_path_length(intact))
        self.live = dict(nx.all_pairs_shortest_path_length(live))

    def live_neighbors(self, node):
        return [neighbor for neighbor, is_live in self.ports[node] if is_live]

    def shortest_hops(self, source, target):
        return self.live.get(source, {}).get(target)

    def walk(self, router, source, target):
        """Return the outcome and the path of a reachable pair."""
        path, trail = [source], [source]
        while (node := path[-1]) != target:
            if router == "dfs":
                fresh = [neighbor for neighbor in self.live_neighbors(node) if neighbor not in path]
                trail = [*trail, min(fresh, key=self.fault_free[target].get)] if fresh else trail[:-1]
                path.append(trail[-1])
                continue
            if router == "stale":
                following, is_live = min(self.ports[node], key=lambda port: self.fault_free[target][port[0]])
                if not is_live:
                    return "dropped", path
            else:
                distances = self.live if router == "shortest" else self.fault_free
                following = min(self.live_neighbors(node), key=distances[target].get)
            if following in path:
                return "looped", [*path, following]
            path.append(following)
        return "delivered", path

    def counts(self, router):
        pairs = [(source, target) for source in self.live for target in self.live[source] if source != target]
        walks = [(*self.walk(router, *pair), self.shortest_hops(*pair)) for pair in pairs]
        arrived = [(len(path) - 1, shortest) for outcome, path, shortest in walks if outcome == "delivered"]
        return {
            "messages": len(self.ports) * (len(self.ports) - 1),
            "reachable": len(pairs),
            **{name: sum(outcome == name for outcome, _, _ in walks) for name in ("delivered", "dropped", "looped")},
            "max_hops": max((hops for hops, _ in arrived), default=None),
            "stretch": sum(hops for hops, _ in arrived) / sum(best for _, best in arrived) if arrived else None,
            "optimal": sum(hops == best for hops, best in arrived) / len(arrived) if arrived else None,
        }

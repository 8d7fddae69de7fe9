// Runs Weka's J48 for weka.py, and prints its answers unrounded: a line of JSON for each line of input.
// An input line holds, between tabs: a training file, a file of queries, a path for the model, and J48's options.

import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import weka.classifiers.Evaluation;
import weka.classifiers.trees.J48;
import weka.classifiers.trees.j48.C45Split;
import weka.classifiers.trees.j48.ClassifierTree;
import weka.core.Instance;
import weka.core.Instances;
import weka.core.SerializationHelper;

public class AskJ48 {
    static void describe(ClassifierTree node, Instances header, StringBuilder out) {
        double[] weights = new double[header.numClasses()];
        for (int k = 0; k < weights.length; k++) weights[k] = node.getLocalModel().distribution().perClass(k);
        out.append("{\"class_weights\":").append(Arrays.toString(weights));
        if (!node.isLeaf()) {
            C45Split split = (C45Split) node.getLocalModel();
            out.append(",\"feature\":").append(split.attIndex());
            if (header.attribute(split.attIndex()).isNumeric()) out.append(",\"threshold\":").append(split.splitPoint());
            String separator = ",\"children\":[";
            for (ClassifierTree child : node.getSons()) {
                describe(child, header, out.append(separator));
                separator = ",";
            }
            out.append("]");
        }
        out.append("}");
    }

    static String answer(String[] fields) throws Exception {
        List<String> options = new ArrayList<>(List.of("-t", fields[0], "-d", fields[2], "-no-cv", "-v"));
        options.addAll(Arrays.asList(fields).subList(3, fields.length));
        String report = Evaluation.evaluateModel(new J48(), options.toArray(new String[0]));
        String seconds = report.split("Time taken to build model: ")[1].split(" ")[0];

        J48 model = (J48) SerializationHelper.read(fields[2]);
        Instances queries;
        try (FileReader file = new FileReader(fields[1])) {
            queries = new Instances(file);
        }
        queries.setClassIndex(queries.numAttributes() - 1);
        List<String> probabilities = new ArrayList<>();
        List<Integer> classes = new ArrayList<>();
        for (Instance query : queries) {
            probabilities.add(Arrays.toString(model.distributionForInstance(query)));
            classes.add((int) model.classifyInstance(query));
        }

        StringBuilder out = new StringBuilder("{\"seconds\":" + seconds);
        out.append(",\"nodes\":" + (int) model.measureTreeSize() + ",\"leaves\":" + (int) model.measureNumLeaves());
        out.append(",\"query_proba\":" + probabilities + ",\"query_classes\":" + classes + ",\"tree\":");
        Field root = J48.class.getDeclaredField("m_root");
        root.setAccessible(true);
        describe((ClassifierTree) root.get(model), queries, out);
        return out.append("}").toString();
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            System.out.println(answer(line.split("\t")));
        }
    }
}
